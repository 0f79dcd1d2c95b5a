/** The parts of this Node that are in shared libraries, as in conda-forge's build. The official builds have none. */
export function sharedNodeParts(): string[] {
  return Object.entries(process.config.variables)
    .filter(([name, value]) => name.startsWith("node_shared") && value === true)
    .map(([name]) => (name === "node_shared" ? "libnode" : name.replace("node_shared_", "")));
}
