// It names what is under a mouse, and goes as soon as anything else could be there.

import { byId } from "dom";

const tip = byId("tip");

export const hideTip = () => (tip.hidden = true);

export function showTip(text, { clientX, clientY, pointerType, buttons }) {
  if (pointerType === "touch" || buttons) return;
  Object.assign(tip, { textContent: text, hidden: false });
  tip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.max(0, clientY - tip.offsetHeight - 10)}px`;
}

for (const type of ["scroll", "wheel", "resize", "pointerdown", "pointerleave", "keydown", "input", "popstate"]) {
  addEventListener(type, hideTip, { capture: true, passive: true });
}
