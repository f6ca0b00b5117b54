import { startRouter } from "./shell/router.js";

startRouter(document.getElementById("app"));
