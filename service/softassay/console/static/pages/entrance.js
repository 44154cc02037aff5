// Signing in, by password or by a one-time link.

import { post } from "../api.js";
import { h, say } from "../dom.js";
import { ask, form, input } from "../forms.js";
import { state } from "../state.js";

export const LINKS = ["welcome", "password", "enter"];

const name = () => input("Name", "name", { autofocus: true, autocomplete: "username", autocapitalize: "none" });
const password = (label) => input(label, "password", { type: "password", autocomplete: "current-password" });
const newPassword = (autofocus) => [
  input("New password", "chosen", { type: "password", autocomplete: "new-password", minlength: 10, autofocus, hint: "At least 10 characters." }),
  input("Repeat it", "repeated", { type: "password", autocomplete: "new-password" }),
];

function chosen(values) {
  if (values.chosen !== values.repeated) throw new Error("The two passwords differ. Type them again.");
  return values.chosen;
}

const card = (title, ...content) =>
  h("section.entrance.panel.stack", h(".row", h("img", { src: "static/icon.svg", alt: "" }), h("h1", title)), content);

function signIn(done, problem) {
  return card(
    "Sign in to softassay",
    problem && h("p.error", problem),
    form([name(), password("Password")], "Sign in", (values) => post("session", values).then(done)),
    h("p.small.faint", "No password? An administrator can send you a link. On a new service, open the link that it printed when it started."),
  );
}

export async function entrance(kind, secret, done) {
  const follow = (values) => post("session/link", { secret, name: values.name, password: chosen(values) }).then(done);
  if (kind === "enter") return follow({}).catch((error) => signIn(done, error.message));
  if (!LINKS.includes(kind)) return signIn(done);
  const back = h("a.small", { href: "#/plant" }, "Sign in instead");
  if (kind === "password") return card("Choose your password", form(newPassword(true), "Save and sign in", follow), back);
  return card("Welcome to softassay", h("p", "You become its first administrator."), form([name(), newPassword()], "Save and sign in", follow), back);
}

export const changePassword = () =>
  ask("Change your password", [password("Present password"), newPassword()], "Change", async (values) => {
    await post("session", { name: state.me.name, password: values.password, new_password: chosen(values) });
    say("Changed. Your other sign-ins have ended.");
  });
