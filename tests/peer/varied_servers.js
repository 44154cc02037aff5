// node-opcua servers with certificates and kinds of node that server.js does not have, several in one process.
// Each JSON line on stdin gives the options of one more server, and is answered when that listens.
const readline = require("node:readline");
const ua = require("node-opcua");

const { behind = 0 } = JSON.parse(process.argv[2]);
if (behind) {
  const TrueDate = Date;
  const now = () => TrueDate.now() - behind;
  globalThis.Date = new Proxy(TrueDate, {
    construct: (_, given) => new TrueDate(...(given.length ? given : [now()])),
    get: (_, name) => (name === "now" ? now : TrueDate[name]),
  });
}

/** Add a vessel whose batch is 20 s old. `written` and `zones` have a history, and go on changing. */
function addVessel(space) {
  const namespace = space.registerNamespace("urn:test:plant");
  const vessel = namespace.addObject({ organizedBy: space.rootFolder.objects, browseName: "F1", nodeId: "s=F1" });
  const start = Date.now() - 20_000;
  const add = (name, dataType, more) =>
    namespace.addVariable({ componentOf: vessel, browseName: name, nodeId: `s=${name}`, dataType, ...more });
  const set = (variable, value, time = start, status = ua.StatusCodes.Good) => {
    const arrayType = Array.isArray(value) ? ua.VariantArrayType.Array : ua.VariantArrayType.Scalar;
    variable.setValueFromSource({ dataType: variable.getBasicDataType(), arrayType, value }, status, new Date(time));
    return variable;
  };
  set(add("ids", "String", { valueRank: 1 }), ["B0", "B1"]);
  set(add("phase", "LocalizedText"), { text: "Growth", locale: "en" });
  set(add("strain", "LocalizedText"), { text: "K12", locale: "en" });
  set(add("stage", "String"), "3");
  set(add("setup", "Double", { valueRank: 1 }), [0, 7.5]);
  const loop = set(add("Loop", "Double"), 1);
  const engineeringUnits = ua.standardUnits.degree_celsius;
  const analog = { dataType: "Double", engineeringUnits, engineeringUnitsRange: { low: 0, high: 100 } };
  set(namespace.addAnalogDataItem({ componentOf: loop, browseName: "PV", nodeId: "s=Loop.PV", ...analog }), 37);
  set(add("probe", "Double"), 0, start, ua.getStatusCodeFromCode(0x808c0400));
  for (const type of ["Integer", "UInteger", "Number"]) add(type, type);
  add("anyRank", "Double", { valueRank: 0 });
  const [written, zones] = [add("written", "String"), add("zones", "Double", { valueRank: 1 })];
  for (const each of [written, zones]) space.installHistoricalDataNode(each);
  const record = (time) => {
    const fraction = ((time / 1000) % 60) / 100;
    set(written, ` ${10 + fraction} `, time);
    set(zones, [20 + fraction, 30 + fraction], time);
  };
  for (let time = start; time < Date.now(); time += 500) record(time);
  setInterval(() => record(Date.now()), 500);
}

async function start({ port, pki, certificate, key, uri, modes = ["SignAndEncrypt"], discovery = true, accepting }) {
  const server = new ua.OPCUAServer({
    port,
    host: "127.0.0.1",
    hostname: "127.0.0.1",
    registerServerMethod: ua.RegisterServerMethod.HIDDEN,
    serverCertificateManager: new ua.OPCUACertificateManager({
      rootFolder: pki,
      automaticallyAcceptUnknownCertificate: accepting ?? true,
    }),
    userCertificateManager: new ua.OPCUACertificateManager({ rootFolder: `${pki}/users` }),
    certificateFile: certificate,
    privateKeyFile: key,
    serverInfo: { applicationUri: uri },
    securityPolicies: [ua.SecurityPolicy.Basic256Sha256],
    securityModes: modes.map((name) => ua.MessageSecurityMode[name]),
    disableDiscovery: !discovery,
    userManager: { isValidUser: (user, password) => user === "soft" && password === "open sesame" },
  });
  await server.initialize();
  addVessel(server.engine.addressSpace);
  await server.start();
}

async function main() {
  console.log('answer "ready"');
  for await (const line of readline.createInterface({ input: process.stdin })) {
    await start(...JSON.parse(line));
    console.log("answer null");
  }
  process.exit();
}

main();
