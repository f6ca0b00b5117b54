import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { nextUrl } from "../lib/session.js";
import { field, form } from "../ui/forms.js";

export const solo = true;
export const anonymous = true;

export default function login() {
  async function onsubmit(values) {
    await api.post("/api/login", values);
    location.assign(nextUrl());
  }
  return [
    h("h1", "Sign in"),
    form(
      { submit: "Sign in", onsubmit },
      field("email", "Email", { type: "email", required: true }),
      field("password", "Password", { type: "password", required: true }),
    ),
  ];
}
