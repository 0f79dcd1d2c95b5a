/**
 * In the kernel log line for an Xid error, NVIDIA's driver names the process that was running on the GPU, which may be
 * any tenant's. A process can have any name, so everything from there on is left out.
 */
const XID = "NVRM: Xid";
/** The group keeps the quote that node-problem-detector closes its message with. */
const PROCESS = /,? (?:pid|name)=.*?("?)$/s;

export function withoutXidProcess(text: string): string {
  const start = text.indexOf(XID);
  return start < 0 ? text : text.slice(0, start) + text.slice(start).replace(PROCESS, "$1");
}
