// A shared file: three of the cases save to one path, which is safe only when they run one at a time.
import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, describe, it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

const folder = mkdtempSync(join(tmpdir(), "preferences-"));
const path = join(folder, "preferences.json");
const work = () => sleep(20 + 20 * Math.random());

async function roundTrip(preferences) {
  writeFileSync(path, JSON.stringify(preferences));
  await work();
  const saved = existsSync(path) && JSON.parse(readFileSync(path, "utf8"));
  rmSync(path, { force: true });
  assert.deepEqual(saved, preferences, "did not read back its own preferences");
}

const cases = {
  "saves the theme": () => roundTrip({ theme: "dark" }),
  "saves the language": () => roundTrip({ language: "fr" }),
  "saves the page size": () => roundTrip({ pageSize: 50 }),
  "uses a JSON file": () => work().then(() => assert.match(path, /\.json$/)),
};
for (const name of ["lists the themes", "lists the languages", "has defaults", "checks the page size"]) {
  cases[name] = work;
}

describe("preferences", { concurrency: process.env.SERIAL ? 1 : 2 }, () => {
  after(() => rmSync(folder, { recursive: true }));
  const order = Object.keys(cases).map((name) => [Math.random(), name]);
  for (const [, name] of order.sort(([a], [b]) => a - b)) {
    it(name, cases[name]);
  }
});
