// Signing up with no invitation.

import { api } from "../lib/api.js";
import { backToSignIn, heading, providerButtons, signUpForm } from "./entry/parts.js";

export const solo = true;
export const anonymous = true;

export default async function signup() {
  const methods = await api.get("/api/auth/methods");
  if (methods.signup !== "open") {
    return [heading("By invitation only", "Ask an admin of a workspace on this node to invite you."), backToSignIn()];
  }
  return [heading("Create your account"), providerButtons(methods), signUpForm(), backToSignIn()];
}
