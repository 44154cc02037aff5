// Signing in, by password or by a one-time link.

import { post } from "../api.js";
import { h, showMessage } from "../dom.js";
import { form, formDialog, input } from "../forms.js";
import { state } from "../state.js";

/** The kinds of one-time link: for the first administrator, to set a password, and to sign in directly. */
export const LINK_KINDS = ["welcome", "password", "enter"];

const name = () => input("Name", "name", { autofocus: true, autocomplete: "username", autocapitalize: "none" });
const password = (label) => input(label, "password", { type: "password", autocomplete: "current-password" });
const newPassword = (autofocus) => [
  input("New password", "chosen", {
    type: "password",
    autocomplete: "new-password",
    minlength: 10,
    autofocus,
    hint: "At least 10 characters.",
  }),
  input("Repeat the password", "repeated", { type: "password", autocomplete: "new-password" }),
];

function confirmedPassword(values) {
  if (values.chosen !== values.repeated) throw new Error("The two passwords differ. Type them again.");
  return values.chosen;
}

const card = (title, ...content) =>
  h("section.sign-in.panel.stack", h(".row", h("img", { src: "static/icon.svg", alt: "" }), h("h1", title)), content);

function signIn(done, problem) {
  return card(
    "Sign in to softassay",
    problem && h("p.error", problem),
    form([name(), password("Password")], "Sign in", (values) => post("session", values).then(done)),
    h(
      "p.small.faint",
      "No password? An administrator can send you a link. " +
        "On a new service, open the link that it printed when it started.",
    ),
  );
}

/** The form for a one-time link of this `kind`, or else the sign-in form. `done` gets the signed-in user. */
export async function signInPage(kind, secret, done) {
  const useLink = (values) =>
    post("session/link", { secret, name: values.name, password: confirmedPassword(values) }).then(done);
  if (kind === "enter") return useLink({}).catch((error) => signIn(done, error.message));
  if (!LINK_KINDS.includes(kind)) return signIn(done);
  const back = h("a.small", { href: "#/plant" }, "Sign in instead");
  if (kind === "password")
    return card("Choose your password", form(newPassword(true), "Save and sign in", useLink), back);
  return card(
    "Welcome to softassay",
    h("p", "Choose a name and a password for the first administrator."),
    form([name(), newPassword()], "Save and sign in", useLink),
    back,
  );
}

export const changePassword = () =>
  formDialog("Change your password", [password("Current password"), newPassword()], "Change", async (values) => {
    await post("session", { name: state.me.name, password: values.password, new_password: confirmedPassword(values) });
    showMessage("Your password is changed. You are signed out everywhere else.");
  });
