#!/usr/bin/env node
// Compiles each schema when it is first used, which halves the time to parse a pod. It must load before any schema.
import "zod/compile";
import { EXIT } from "./cli/errors.ts";
import { main } from "./cli/program.ts";
import { exitProcess } from "./runtime/shutdown.ts";

// A reader that closes the pipe early, as in `event-mirror report | head`, is not a failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  exitProcess(0);
});

// Node exits when it has nothing left to wait for. If the command has not finished by then, that is no success.
const failUnfinished = (): void => {
  process.exitCode = EXIT.failed;
};
process.once("beforeExit", failUnfinished);

// The single executable is a CommonJS bundle, which cannot have a top-level await.
void main(process.argv).then((code) => {
  process.off("beforeExit", failUnfinished);
  process.exitCode = code;
  // A hung exec plugin would keep the process alive, so force an exit one second after both streams have been flushed.
  process.stdout.write("", () => process.stderr.write("", () => setTimeout(exitProcess, 1000, code).unref()));
});
