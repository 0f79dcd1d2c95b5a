#!/usr/bin/env node
import { main } from "./cli/program.ts";
import { exitProcess } from "./runtime/shutdown.ts";

// A reader that closes the pipe early, as in `event-mirror report | head`, is not a failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  exitProcess(0);
});

process.exitCode = await main(process.argv);

// A hung exec plugin would keep the process alive, so force an exit one second after both streams have been flushed.
process.stdout.write("", () => process.stderr.write("", () => setTimeout(exitProcess, 1000, process.exitCode).unref()));
