import assert from "node:assert/strict";
import { test } from "node:test";
import { proxyFor } from "../../../src/kube/proxy.ts";

test("NO_PROXY is read as Go reads it", () => {
  const cases: [server: string, exempt: string[], proxied: string[]][] = [
    [
      "api.corp.example",
      ["*", "corp.example", ".corp.example", "*.corp.example", "a, API.corp.example ,b", "corp.example:443"],
      ["", ",", "orp.example", ".api.corp.example", "*.api.corp.example", "*corp.example", "corp.example:6443"],
    ],
    [
      "10.1.2.3:6443",
      ["10.1.2.3", "10.1.2.3:6443", "10.9.9.9/8"],
      ["10.1.2.3:443", "10.2.0.0/16", "10.0.0.0/33", "::/0"],
    ],
    ["[fd00::1]", ["fd00:0::1", "[fd00::1]:443", "fd00::/8"], ["fd00::2", "[fd00::1]:1", "0.0.0.0/0", "fd00::/x"]],
    ["localhost", [""], []],
    ["127.8.8.8", [""], []],
    ["[::1]", [""], []],
  ];
  for (const [server, exempt, proxied] of cases) {
    for (const NO_PROXY of [...exempt, ...proxied]) {
      const proxy = proxyFor(new URL(`https://${server}`), undefined, { HTTPS_PROXY: "proxy:3128", NO_PROXY });
      assert.equal(proxy?.href, exempt.includes(NO_PROXY) ? undefined : "http://proxy:3128/", `${server} ${NO_PROXY}`);
    }
  }
});

test("the server's scheme chooses the variable, and upper case comes first", () => {
  const env = { HTTPS_PROXY: "upper", https_proxy: "lower", HTTP_PROXY: "", http_proxy: "plain" };
  const hosts = ["https://api", "http://api"].map((server) => proxyFor(new URL(server), undefined, env)?.host);
  assert.deepEqual(hosts, ["upper", "plain"]);
});
