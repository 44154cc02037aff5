// Users and API tokens.

import { getAll, path, post, send } from "../api.js";
import { button, emptyNote, h, heading, panel, table } from "../dom.js";
import { timeElement } from "../format.js";
import { formDialog, infoDialog, input, reasonInput, select } from "../forms.js";
import { hasRole, state } from "../state.js";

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

/** Say so if a change is to the signed-in administrator. */
const ownWarning = (user, text) => user.name === state.me.name && h("p", h("strong", "This is you. "), text);

const changeRole = (user) =>
  formDialog(
    `Role of ${user.name}`,
    [role(user.role), ownWarning(user, "With another role, you cannot change it back yourself."), reasonInput(false)],
    "Save",
    (values) => change(user, values),
  );

const disable = (user) =>
  formDialog(
    `Disable ${user.name}`,
    [
      h("p", "They are signed out everywhere at once. Enable lets them in again, with the same role and password."),
      ownWarning(user, "Only another administrator can enable you again."),
      reasonInput(false),
    ],
    "Disable",
    (values) => change(user, { ...values, disabled: true }),
  );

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
      button("Change role", () => changeRole(user), { name: `Change role of ${user.name}` }),
      !user.disabled &&
        button("Password link", async () => showPasswordLink(user.name, await post(path`users/${user.name}/link`)), {
          name: `Password link for ${user.name}`,
        }),
      user.disabled
        ? button("Enable", () => change(user, { disabled: false }), { name: `Enable ${user.name}` })
        : button("Disable", () => disable(user), { name: `Disable ${user.name}` }),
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
