// A node-opcua server for the tests. Each JSON line on stdin is a command, and is answered.
// `listen` starts a server with the given options. After `close`, the process can start another.
const { createHash } = require("node:crypto");
const readline = require("node:readline");
const ua = require("node-opcua");

const { DataType, StatusCodes } = ua;
const URI = "urn:test:plant";
/** node-opcua keeps these limits for the whole process, so each server sets them anew. */
const USUAL = {
  perMessage: ua.Subscription.maxNotificationPerPublishHighLimit,
  publishing: ua.Subscription.minimumPublishingInterval,
  sampling: ua.MonitoredItem.minimumSamplingInterval,
};

/** Start a server, and return its commands. */
async function listen(options) {
  const nodes = {};
  const writes = [];
  const ticking = { a: 10, b: 20 };
  let skew = options.skew ?? 0;
  let stamping = "now";
  const now = () => new Date(Date.now() + skew);
  /** How far the clock behind a node, or behind all of a folder's nodes, is ahead of the server's. */
  const offsets = options.offsets ?? {};
  const offsetOf = (name) => offsets[name] ?? offsets[name.split(".")[0]] ?? 0;
  const stamp = () =>
    ({ now: now(), frozen: new Date("2020-01-01"), 1601: new Date("1601-01-01"), future: new Date("2099-01-01") })[
      stamping
    ];

  ua.Subscription.maxNotificationPerPublishHighLimit = options.perMessage ?? USUAL.perMessage;
  ua.Subscription.minimumPublishingInterval = options.publishing ?? USUAL.publishing;
  ua.MonitoredItem.minimumSamplingInterval = options.sampling ?? USUAL.sampling;

  const timers = [];
  const repeat = (action, every) => void timers.push(setInterval(action, every));

  const manager = (name, accepting) =>
    new ua.OPCUACertificateManager({
      rootFolder: `${options.pki}/${name}`,
      automaticallyAcceptUnknownCertificate: accepting,
    });

  const server = new ua.OPCUAServer({
    port: options.port,
    host: "127.0.0.1",
    hostname: "unreachable.invalid",
    registerServerMethod: ua.RegisterServerMethod.HIDDEN,
    serverCertificateManager: manager("server", options.accepting ?? true),
    userCertificateManager: manager("users", true),
    securityPolicies: (options.policies ?? ["Basic256Sha256", "Aes128_Sha256_RsaOaep", "Aes256_Sha256_RsaPss"]).map(
      (name) => ua.SecurityPolicy[name],
    ),
    securityModes: [ua.MessageSecurityMode.SignAndEncrypt],
    allowAnonymous: !options.password,
    userManager: {
      isValidUser: (user, password) => {
        logins.push(user);
        return user === "soft" && password === options.password;
      },
    },
    serverCapabilities: {
      maxHistoryContinuationPoints: options.statedPoints ?? 0,
      maxSessions: options.sessions ?? 3,
      operationLimits: Object.fromEntries(
        [
          "maxMonitoredItemsPerCall",
          "maxNodesPerRead",
          "maxNodesPerWrite",
          "maxNodesPerHistoryReadData",
          "maxNodesPerTranslateBrowsePathsToNodeIds",
        ].map((key) => [key, options.limit ?? 1000]),
      ),
    },
  });
  const logins = [];

  function set(name, value, status = "Good", time = stamp()) {
    const variable = nodes[name];
    const arrayType = Array.isArray(value) ? ua.VariantArrayType.Array : ua.VariantArrayType.Scalar;
    const variant = { dataType: variable.getBasicDataType(), arrayType, value };
    const source = new Date(Number(time) + offsetOf(name));
    // Like a gateway, the server stamps values with its own time too, unless it is told to copy the source's.
    if (!offsetOf(name) || options.copiesStamps)
      return variable.setValueFromSource(variant, StatusCodes[status], source);
    variable._internal_set_dataValue(
      new ua.DataValue({
        value: variant,
        statusCode: StatusCodes[status],
        sourceTimestamp: source,
        serverTimestamp: new Date(time),
      }),
    );
  }

  const refusals = {};
  let pointsRefused = 0;

  /** node-opcua states a limit on continuation points but does not apply it, so that is done here. */
  function limitHistory(name, variable) {
    const read = variable._historyReadRaw;
    variable._historyReadRaw = (context, details, range, encoding, continuation, callback) => {
      const refuse = (status) => callback(null, new ua.HistoryReadResult({ statusCode: StatusCodes[status] }));
      if (continuation.continuationPoint)
        return read.call(variable, context, details, range, encoding, continuation, callback);
      if (refusals[name] && refusals[name].times-- > 0) return refuse(refusals[name].status);
      if (context.session.continuationPointManager.hasReachedMaximum(options.points ?? 0)) {
        pointsRefused++;
        return refuse("BadNoContinuationPoints");
      }
      // node-opcua swaps the times of a backward read in place, which would turn it round for the next node.
      read.call(variable, context, new ua.ReadRawModifiedDetails(details), range, encoding, continuation, callback);
    };
  }

  function add(name, dataType, value, { writable = false, history = false, unit, range, instrument, uri = URI } = {}) {
    const namespace = server.engine.addressSpace.getNamespace(uri);
    const [folder, browseName] = name.split(".");
    const parent =
      namespace.findNode(`s=${folder}`) ??
      namespace.addObject({
        organizedBy: server.engine.addressSpace.rootFolder.objects,
        browseName: folder,
        nodeId: `s=${folder}`,
      });
    const access = writable ? "CurrentRead | CurrentWrite" : "CurrentRead";
    const common = {
      componentOf: parent,
      browseName,
      nodeId: `s=${name}`,
      dataType,
      accessLevel: access,
      userAccessLevel: access,
      valueRank: Array.isArray(value) ? 1 : -1,
    };
    const variable = unit
      ? namespace.addAnalogDataItem({
          ...common,
          engineeringUnits: ua.standardUnits[unit],
          engineeringUnitsRange: range ?? { low: 0, high: 1000 },
          instrumentRange: instrument,
          acceptValueOutOfRange: true,
        })
      : namespace.addVariable(common);
    const key = uri === URI ? name : `decoy ${name}`;
    nodes[key] = variable;
    const born = Date.now() - 3 * 86_400_000;
    set(key, value, "Good", born);
    if (history) {
      server.engine.addressSpace.installHistoricalDataNode(variable, { maxOnlineValues: 100_000 });
      limitHistory(name, variable);
    }
  }

  const sessions = () => server.engine.getSessions?.() ?? Object.values(server.engine._sessions);
  const subscriptions = () => sessions().flatMap((session) => session.publishEngine.subscriptions);
  const commands = {
    add,
    set,
    async close() {
      timers.forEach(clearInterval);
      await server.shutdown(0);
      await Promise.all([server.serverCertificateManager.dispose(), server.userCertificateManager.dispose()]);
    },
    stop: (name) => delete ticking[name],
    skew: (ms) => (skew = ms),
    offset: (name, ms) => (offsets[name] = ms),
    serverState: (name) => server.engine.setServerState(ua.ServerState[name]),
    refuseHistory: (name, status, times) => (refusals[name] = { status, times }),
    points: () => ({
      refused: pointsRefused,
      held: sessions().reduce((sum, session) => sum + session.continuationPointManager._map.size, 0),
    }),
    /** Make a rate 10 for the first 40 % of each period and 0 for the rest, from the time `from` on. Its mean is 4. */
    pulse(name, period, from) {
      let edge = from - (from % period);
      const catchUp = () => {
        for (; edge <= Date.now(); edge += period * (edge % period ? 0.6 : 0.4)) {
          set(name, edge % period ? 0 : 10, "Good", edge + skew);
        }
      };
      catchUp();
      repeat(catchUp, 10);
    },
    /** Keep a node at the hours since the time `from`. */
    count: (name, from, every) => repeat(() => set(name, (Date.now() - from) / 3_600_000), every),
    stamping: (how) => (stamping = how),
    writes: () => writes.splice(0),
    logins: () => logins,
    /** Record a value every `every` ms between two times. It is `tens` plus the time's seconds divided by 100. */
    record(name, tens, from, to, every) {
      for (let time = from; time < to; time += every) set(name, tens + ((time / 1000) % 60) / 100, "Good", time);
    },
    deleteSubscriptions() {
      for (const session of sessions()) {
        for (const each of session.publishEngine.subscriptions) session.deleteSubscription(each.id);
      }
    },
    state: () => ({
      sessions: sessions().map((session) => ({
        timeout: session.sessionTimeout,
        token: session.userIdentityToken?.schema.name,
        policy: session.channel?.securityPolicy,
      })),
      items: subscriptions()
        .flatMap((each) => [...each.getMonitoredItems().serverHandles].map((handle) => each.getMonitoredItem(handle)))
        .map((item) => [item.node.nodeId.value, item.samplingInterval, item.queueSize]),
      thumbprint: createHash("sha1").update(server.getCertificate()).digest("hex").toUpperCase(),
    }),
  };

  await server.initialize();
  const space = server.engine.addressSpace;
  for (const uri of options.swapped ? ["urn:test:decoy", URI] : [URI, "urn:test:decoy"]) space.registerNamespace(uri);
  space.findNode("i=2258").readValue = () =>
    new ua.DataValue({ value: { dataType: DataType.DateTime, value: now() }, sourceTimestamp: now() });
  add("F1.a", "Double", 10, { history: options.history, unit: "degree_celsius" });
  add("F1.b", "Float", 20, { history: options.history });
  add("F1.steady", "Int16", 30, { history: options.history });
  add("F1.batch", "String", "B1");
  add("F1.running", "Boolean", true);
  add("F1.hours", "Double", 0);
  for (const name of ["a", "b", "steady"]) add(`F1.${name}`, "Double", 666, { uri: "urn:test:decoy" });
  for (const [name, type] of Object.entries({
    value: "Float",
    lower: "Double",
    quality: "Int16",
    beat: "UInt16",
    other: "Double",
  })) {
    add(`Out.${name}`, type, 0, { writable: true });
  }
  server.on("request", (request) => {
    for (const { nodeId, value } of request.nodesToWrite ?? []) {
      writes.push({
        node: nodeId.value,
        value: value.value.value,
        type: DataType[value.value.dataType],
        stamped: Boolean(value.sourceTimestamp || value.serverTimestamp),
        at: Date.now(),
      });
    }
  });
  set("F1.hours", options.hours ?? 0.0001, "Good", options.since ?? now());
  for (const [name, tens] of Object.entries(ticking)) {
    for (const [from, to] of options.history || []) commands.record(`F1.${name}`, tens, from, to, 500);
  }
  repeat(() => {
    for (const [name, tens] of Object.entries(ticking)) set(`F1.${name}`, tens + ((Date.now() / 1000) % 60) / 100);
  }, 100);
  await server.start();
  return commands;
}

async function main() {
  let commands;
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [command, ...parameters] = JSON.parse(line);
    let answer;
    if (command === "listen") commands = await listen(...parameters);
    else answer = await commands[command](...parameters);
    console.log(`answer ${JSON.stringify(answer ?? null)}`);
  }
  process.exit();
}

main();
