// The roles that a person may hand out: their own, and those below it.

import { hasRole } from "../../lib/session.js";

const ROLES = [
  { value: "viewer", label: "Viewer", hint: "Reads runs, agents and conversations." },
  { value: "member", label: "Member", hint: "Also sends, answers and adds agents." },
  { value: "admin", label: "Admin", hint: "Also manages every agent, connections and webhooks." },
  { value: "owner", label: "Owner", hint: "Also changes roles and removes members." },
];

export const grantableRoles = () => ROLES.filter(({ value }) => hasRole(value));
