// Loaded into the program with --import, this moves its time of day by the given number of minutes.
const skewMs = Number(new URL(import.meta.url).searchParams.get("minutes")) * 60_000;

const { now } = Date;
Date.now = () => now() + skewMs;
