// Users and API tokens.

import { getAll, path, post, send } from "../api.js";
import { button, emptyNote, h, heading, panel, table } from "../dom.js";
import { timeElement } from "../format.js";
import { formDialog, infoDialog, input, select } from "../forms.js";
import { hasRole } from "../state.js";

const ROLES = [
  ["viewer", "viewer: can only read"],
  ["operator", "operator: batches, notes, additions, alarms"],
  ["analyst", "analyst: samples and results"],
  ["engineer", "engineer: as operator and analyst, plus models and limits"],
  ["administrator", "administrator: everything, including users and tokens"],
];
const role = (chosen) => select("Role", "role", ROLES, chosen);

const showSecret = (title, label, secret, hint) =>
  infoDialog(
    title,
    input(label, "secret", { value: secret, readonly: true, hint, onfocus: (event) => event.target.select() }),
  );

const showPasswordLink = (name, { link }) =>
  showSecret(
    `Send this link to ${name}`,
    "Link",
    new URL(link, location.href).href,
    "The link lets them set a password. It works once, within three days. It cannot be shown again.",
  );

const change = (user, changes) => send("PATCH", path`users/${user.name}`, changes);

function userState(user) {
  if (user.disabled) return "Disabled";
  return user.has_password ? "Active" : "No password yet";
}

const USER_COLUMNS = {
  Name: (user) => user.name,
  Role: (user) => user.role,
  State: userState,
  "": (user) =>
    h(
      ".row",
      button(
        "Change role",
        () => formDialog(`Role of ${user.name}`, role(user.role), "Save", (values) => change(user, values)),
        { name: `Change role of ${user.name}` },
      ),
      !user.disabled &&
        button("Password link", async () => showPasswordLink(user.name, await post(path`users/${user.name}/link`)), {
          name: `Password link for ${user.name}`,
        }),
      button(user.disabled ? "Enable" : "Disable", () => change(user, { disabled: !user.disabled }), {
        name: `${user.disabled ? "Enable" : "Disable"} ${user.name}`,
      }),
    ),
};

const TOKEN_COLUMNS = {
  Name: (token) => token.name,
  Role: (token) => token.role,
  Created: (token) => timeElement(token.created),
  "": ({ name }) =>
    button(
      "Revoke",
      () =>
        formDialog(`Revoke ${name}`, h("p", "Programs that use it lose access at once."), "Revoke", () =>
          send("DELETE", path`tokens/${name}`),
        ),
      { name: `Revoke ${name}` },
    ),
};

const addUser = () =>
  formDialog("Add a user", [input("Name", "name"), role()], "Add", async (values) =>
    showPasswordLink(values.name, await post("users", values)),
  );
const addToken = () =>
  formDialog("Create an API token", [input("Name", "name"), role()], "Create", async (values) =>
    showSecret(
      `Token ${values.name}`,
      "Token",
      (await post("tokens", values)).token,
      "Send it as Authorization: Bearer. It cannot be shown again.",
    ),
  );

export function show(page) {
  if (!hasRole("administrator")) return emptyNote("This page is for administrators.");
  return [
    h("h1", "People"),
    panel(
      heading("h2", "Users", button("Add a user", addUser)),
      page.part(
        () => getAll("users"),
        (users) => table(USER_COLUMNS, users),
      ),
    ),
    panel(
      heading("h2", "API tokens", button("Create a token", addToken)),
      page.part(
        () => getAll("tokens"),
        (tokens) =>
          table(TOKEN_COLUMNS, tokens, "There are no tokens. Create one for each program that calls the API."),
      ),
    ),
  ];
}
