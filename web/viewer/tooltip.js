// The one tooltip of the page. Screen readers announce it, which gives a voice to the keyboard's way through a canvas.
import { element, fill } from "./dom.js";

const TOOLTIP_GAP = 14;
const tooltip = element("div", { id: "tooltip", role: "status", hidden: "" });

/** A finger never leaves as a mouse does, so what it was shown stays until the next touch. */
function attachTooltip() {
    document.body.append(tooltip);
    addEventListener("pointerdown", ({ pointerType }) => pointerType === "touch" && hideTooltip(), { capture: true });
}

/**
 * @param {number} x in the window
 * @param {number} y
 * @param {string} title
 * @param {string} subtitle
 * @param {[label: string, text: string][]} facts
 */
export function showTooltip(x, y, title, subtitle, facts) {
    if (!tooltip.isConnected) attachTooltip();
    const rows = facts.flatMap(([label, text]) => [element("dt", {}, label), element("dd", {}, text)]);
    fill(tooltip, element("strong", {}, title), subtitle ? element("small", {}, subtitle) : null,
        element("dl", {}, ...rows));
    tooltip.hidden = false;
    const left = Math.min(x + TOOLTIP_GAP, document.documentElement.clientWidth - tooltip.offsetWidth - TOOLTIP_GAP);
    const fitsBelow = y + TOOLTIP_GAP + tooltip.offsetHeight < innerHeight;
    const top = fitsBelow ? y + TOOLTIP_GAP : y - TOOLTIP_GAP - tooltip.offsetHeight;
    tooltip.style.translate = `${Math.round(Math.max(0, left))}px ${Math.round(Math.max(0, top))}px`;
}

export function hideTooltip() {
    tooltip.hidden = true;
}
