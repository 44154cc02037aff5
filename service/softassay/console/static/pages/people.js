// Users and API tokens.

import { all, path, post, send } from "../api.js";
import { button, empty, h, heading, panel, table } from "../dom.js";
import { when } from "../format.js";
import { ask, input, select, tell } from "../forms.js";
import { may } from "../state.js";

const ROLES = [
  ["viewer", "viewer: watches"], ["operator", "operator: batches, notes, additions, alarms"], ["analyst", "analyst: samples and results"],
  ["engineer", "engineer: both, and models and limits"], ["administrator", "administrator: all, and people"],
];
const role = (chosen) => select("Role", "role", ROLES, chosen);

const reveal = (title, label, secret, hint) =>
  tell(title, input(label, "secret", { value: secret, readonly: true, hint, onfocus: (event) => event.target.select() }));

const handOver = (name, { link }) =>
  reveal(`Send this link to ${name}`, "Link", new URL(link, location.href).href, "It sets their password, once, within three days. It cannot be shown again.");

const change = (user, changes) => send("PATCH", path`users/${user.name}`, changes);

const USERS = {
  Name: (user) => user.name,
  Role: (user) => user.role,
  State: (user) => (user.disabled ? "Disabled" : user.has_password ? "Active" : "No password yet"),
  "": (user) => h(".row",
    button("Change role", () => ask(`Role of ${user.name}`, role(user.role), "Save", (values) => change(user, values)), { name: `Change role of ${user.name}` }),
    !user.disabled && button("Password link", async () => handOver(user.name, await post(path`users/${user.name}/link`)), { name: `Password link for ${user.name}` }),
    button(user.disabled ? "Enable" : "Disable", () => change(user, { disabled: !user.disabled }), { name: `${user.disabled ? "Enable" : "Disable"} ${user.name}` })),
};

const TOKENS = {
  Name: (token) => token.name,
  Role: (token) => token.role,
  Made: (token) => when(token.created),
  "": ({ name }) => button("Revoke", () => ask(`Revoke ${name}`, h("p", "Programs that use it are shut out at once."), "Revoke", () => send("DELETE", path`tokens/${name}`)), { name: `Revoke ${name}` }),
};

const addUser = () => ask("Add a user", [input("Name", "name"), role()], "Add", async (values) => handOver(values.name, await post("users", values)));
const addToken = () => ask("Make an API token", [input("Name", "name"), role()], "Make", async (values) =>
  reveal(`Token ${values.name}`, "Token", (await post("tokens", values)).token, "Send it as Authorization: Bearer. It cannot be shown again."));

export function show(page) {
  if (!may("administrator")) return empty("This page is for administrators.");
  return [
    h("h1", "People"),
    panel(heading("h2", "Users", button("Add a user", addUser)), page.part(() => all("users"), (users) => table(USERS, users))),
    panel(heading("h2", "API tokens", button("Make a token", addToken)), page.part(() => all("tokens"), (tokens) => table(TOKENS, tokens, "There are no tokens. Make one for each program that calls the API."))),
  ];
}
