// An address's public page reads well without scripts. This adds its colour and the copy buttons.

import { copyButton } from "./ui/buttons.js";
import { hueOf } from "./ui/values.js";

const face = document.querySelector(".avatar");
face?.style.setProperty("--hue", hueOf(face.dataset.handle));
for (const block of document.querySelectorAll(".code")) block.append(copyButton(block.textContent));
