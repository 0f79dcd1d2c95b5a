import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { noticesOf, SEEDED, textsFor } from "../../support/decide.ts";

const LEAD_IN = "Not all pods would schedule, ";
const OPENINGS = [
  LEAD_IN,
  "not all pods would schedule, ",
  "Cannot disrupt Node: not all pods would schedule, ",
  "Cannot disrupt NodeClaim: not all pods would schedule, ",
  `(combined from similar events): ${LEAD_IN}`,
  "Some pods would not schedule: ",
];

/** The errors of Karpenter's scheduler from v0.27 on, and the kinds of constraint that a tenant is told of each. */
const ERRORS = Object.entries({
  'incompatible with provisioner "POOL", did not tolerate KEY=VALUE:NoSchedule': "taints",
  "did not tolerate taint (taint=KEY=VALUE:NoExecute)": "taints",
  'incompatible with nodepool "POOL", daemonset overhead={"cpu":"180m"}, incompatible requirements, key KEY, KEY In [a] not in KEY In [VALUE]':
    "node selector or affinity",
  'incompatible requirements, label "KEY" does not have known values (typo of "VALUE"?)': "node selector or affinity",
  "nodepool requirements filtered out all available instance types (NodePool=POOL)": "node selector or affinity",
  'no instance type satisfied resources {"cpu":"9"} and requirements KEY In [VALUE], karpenter.sh/nodepool In [POOL]':
    "instance types",
  "no instance type met all requirements, requirements=KEY NotIn [VALUE and 2 others], resources={}": "instance types",
  "unsatisfiable topology constraint for topology spread, key=KEY (counts = map[VALUE:1 POOL:0], podDomains = KEY Exists":
    "topology spread or pod affinity",
  'all available instance types exceed limits for provisioner: "POOL"': "NodePool limits",
  "all available instance types exceed limits for nodepool (NodePool=POOL)": "NodePool limits",
  "node limits have been exhausted for nodepool (NodePool=POOL)": "NodePool limits",
  "checking volume usage, would exceed volume limit (provisioner=VALUE)": "volumes",
  "incompatible volume requirements, key KEY, KEY In [VALUE]": "volumes",
  "checking host port usage, pod hostport conflicts with existing hostport configuration (pod=VALUE/POOL)":
    "host ports",
  "allocating dynamic resources, pool VALUE/POOL is incomplete (missing slices)": "devices",
  "one or more instance types with compatible reserved offerings are available, but could not be reserved":
    "reserved capacity",
  'pod didn’t schedule because NodePool "POOL" couldn’t meet minValues requirements': "",
  "a wording of the future about POOL, pod shop/VALUE and KEY": "",
});

const filled = (wording: string, [pool, key, value]: string[]) =>
  wording.replaceAll("POOL", `${pool}`).replaceAll("KEY", `${key}`).replaceAll("VALUE", `${value}`);

test("a pod reads the lead-in, its own name and the kinds of constraint", () => {
  for (const [wording, kinds] of ERRORS) {
    const text = `${LEAD_IN}shop/web => ${filled(wording, ["bank", "team", "acme-bank"])} `;
    assert.equal(textsFor(text)["shop/web"], `${LEAD_IN}shop/web${kinds && ` (constraints: ${kinds})`}`);
  }
});

test("no word of a pool, a taint or a label reaches any tenant, however the target was found", () => {
  // No fixed wording has "qz" in it.
  const word = fc.stringMatching(/^qz[a-z0-9]{1,6}([-.]qz[a-z0-9]{1,6})?$/);
  const key = fc.tuple(fc.constantFrom("", "shop/", "ml/", "example.com/"), word).map((parts) => parts.join(""));
  const error = fc.tuple(fc.constantFrom(...ERRORS), fc.tuple(word, key, word));
  const errors = fc
    .array(error, { minLength: 1, maxLength: 12 })
    .map((all) => all.map(([[wording], words]) => filled(wording, words)).join("; "));
  const pods = fc.shuffledSubarray(["shop/web", "shop/api", "ml/train", "data/db"], { minLength: 1 });
  const spec = { find: { patterns: [{ regex: "(?P<namespace>shop)/(?P<name>web) => .*" }] } };
  const related = { kind: "Pod", namespace: "shop", name: "bystander" };

  fc.assert(
    fc.property(
      fc.constantFrom(...OPENINGS),
      pods,
      fc.array(errors, { minLength: 4, maxLength: 4 }),
      fc.constantFrom(" ", "  and 3 other(s)"),
      (opening, listed, reasons, tail) => {
        const text = opening + listed.map((pod, at) => `${pod} => ${reasons[at]}`).join(" ") + tail;
        // The error can name a pod that does not exist, such as shop/qz1. That one is never written to.
        const told = Object.entries(textsFor(text, spec, { related })).filter(([pod]) => !pod.includes("qz"));
        assert.ok(told.length > (opening.includes("all pods") ? listed.length : 0));
        for (const [, message] of told) assert.doesNotMatch(message, /qz/);
      },
    ),
    SEEDED,
  );
});

test("a scheduling error in a layout that we do not know reaches its pods without the pools", () => {
  const layouts = [
    (pod: string, error: string) => `pod ${pod}: ${error};`,
    (pod: string, error: string) => `Pod "${pod}" => ${error}`,
    (pod: string, error: string) => `(Pod=${pod}, error=${error})`,
  ];
  for (const [wording, kinds] of ERRORS) {
    const error = filled(wording, ["qzpool", "qzkey", "qzvalue"]);
    for (const opening of kinds ? [LEAD_IN, "Scheduling simulation failed for "] : [LEAD_IN]) {
      for (const entry of layouts) {
        const told = textsFor(`${opening}${entry("shop/web", error)} ${entry("ml/train", error)}`);
        assert.match(told["shop/web"] ?? "", /shop\/web/);
        assert.doesNotMatch(`${told["shop/web"]} ${told["ml/train"] ?? assert.fail()}`, /qz/);
      }
    }
  }
  for (const text of ["Stuck: did not tolerate qz:NoSchedule, for pod shop/web", "pod shop/web => did not tolerate qz"])
    assert.doesNotMatch(textsFor(text)["shop/web"] ?? assert.fail(), /qz/);
});

test("attempts that try other pools, or the same ones in another order, are one mirror", () => {
  const attempts = [
    "did not tolerate tenant=acme-bank:NoSchedule; incompatible requirements, key team, team In [acme-bank]",
    "incompatible requirements, key team, team In [ml]; did not tolerate a=b:NoSchedule; did not tolerate c:NoExecute",
  ];
  const [first, second] = attempts.map((error) => noticesOf(`${LEAD_IN}shop/web => ${error} `)[0]?.wording);
  assert.equal(first?.text, `${LEAD_IN}shop/web (constraints: taints, node selector or affinity)`);
  assert.deepEqual(second, first);
});

test("an arrow in a message that is not about scheduling hides nothing", () => {
  assert.deepEqual(textsFor("moved pod shop/web => node-2"), { "shop/web": "moved pod shop/web => node-2" });
});
