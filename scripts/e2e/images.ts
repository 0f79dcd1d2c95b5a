/** Builds the images under test into the sandbox's images/ folder, from which the nodes import them. */
import { copyFileSync, mkdirSync } from "node:fs";
import path from "node:path";
import { cacheFolder, installOnce } from "../lib/conda.ts";
import { output, ROOT } from "../lib/processes.ts";
import { checkOutOldRelease, OLD_COMMIT } from "./old-release.ts";
import { script, type Sandbox } from "./sandbox.ts";

/** The kubelet pulls no image that it has, unless the tag is `latest`. */
const IMAGES = {
  E2E_IMAGE: "localhost/event-mirror:checkout",
  E2E_OLD_IMAGE: `localhost/event-mirror:${OLD_COMMIT}`,
  E2E_BUSYBOX_IMAGE: "localhost/busybox:e2e",
};

/** Returns the variables that name them. */
export async function buildImages({ command, env, folder }: Sandbox): Promise<typeof IMAGES> {
  const build = async (source: string, tag: string, archive: string): Promise<void> => {
    console.log(`Building ${tag}...`);
    await output(command[0], [script("build-image.sh"), source, tag, archive], { env });
  };
  await build(ROOT, IMAGES.E2E_IMAGE, path.join(folder, "images", "operator-new.tar"));

  const cache = cacheFolder(`e2e-image-${OLD_COMMIT}`);
  await installOnce(cache, async () => {
    mkdirSync(cache);
    await build(await checkOutOldRelease(), IMAGES.E2E_OLD_IMAGE, path.join(cache, "image.tar"));
  });
  copyFileSync(path.join(cache, "image.tar"), path.join(folder, "images", "operator-old.tar"));
  return IMAGES;
}
