// Runs: the list, or one of them.

import { runList } from "./runs/list.js";
import { runPage } from "./runs/run.js";

export default (page) => (page.path.length ? runPage(page, page.path[0]) : runList(page));
