// A node-opcua server for opcua_site.py: vessels V0, V1, … whose tags all change every second.
const ua = require("../tests/peer/node_modules/node-opcua");

const { port, pki, vessels, tags, rows, hours, conditions } = JSON.parse(
  require("node:fs").readFileSync(process.argv[2]),
);
const server = new ua.OPCUAServer({
  port,
  host: "127.0.0.1",
  hostname: "127.0.0.1",
  registerServerMethod: ua.RegisterServerMethod.HIDDEN,
  serverCertificateManager: new ua.OPCUACertificateManager({
    rootFolder: pki,
    automaticallyAcceptUnknownCertificate: true,
  }),
  userCertificateManager: new ua.OPCUACertificateManager({ rootFolder: pki }),
  securityPolicies: [ua.SecurityPolicy.Basic256Sha256],
  securityModes: [ua.MessageSecurityMode.SignAndEncrypt],
});

server.initialize().then(async () => {
  const namespace = server.engine.addressSpace.registerNamespace("urn:site");
  const variables = [];
  for (let vessel = 0; vessel < vessels; vessel++) {
    const add = (name, dataType, value) =>
      namespace.addVariable({
        browseName: `V${vessel}.${name}`,
        nodeId: `s=V${vessel}.${name}`,
        dataType,
        value: { dataType, value },
      });
    add("batch", "String", `B${vessel}`);
    add("hours", "Double", hours);
    for (const [name, value] of Object.entries(conditions)) {
      add(name, typeof value === "string" ? "String" : "Double", value);
    }
    variables.push(tags.map((name) => add(name, "Double", 0)));
  }
  let second = 0;
  const tick = () => {
    const row = rows[second++ % rows.length];
    for (const ofVessel of variables) {
      for (let tag = 0; tag < ofVessel.length; tag++) {
        ofVessel[tag].setValueFromSource({ dataType: ua.DataType.Double, value: row[tag] + 1e-7 * Math.random() });
      }
    }
  };
  tick();
  setInterval(tick, 1000);
  await server.start();
  console.log("ready");
  process.stdin.resume().on("end", () => process.exit());
});
