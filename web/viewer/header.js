// The bar at the top of the page, with the list of keys.
import { button, element, handleKey } from "./dom.js";
import { themeButton } from "./theme.js";

/** @type {[keys: string, effect: string][]} */
const VIEWER_KEYS = [
    ["/", "Search"],
    ["M", "My code only"],
    ["I", "Inverted"],
    ["Esc", "Undo the zoom, the chosen method or the search"],
    ["Arrows", "Move in the flame graph or the table"],
    ["Enter, click", "Zoom to a frame; in the table, show lines, callers and callees"],
    ["C, Shift+click", "Show the callers and callees of a frame"],
];

/**
 * @param {[keys: string, effect: string][]} moreKeys
 * @param {...import("./dom.js").Content} content
 */
export function pageHeader(moreKeys, ...content) {
    const rows = [...VIEWER_KEYS, ...moreKeys].flatMap(([keys, effect]) =>
        [element("dt", {}, element("kbd", {}, keys)), element("dd", {}, effect)]);
    const dialog = element("dialog", { "aria-label": "Keys" }, element("h2", {}, "Keys"), element("dl", {}, ...rows),
        element("form", { method: "dialog" }, element("button", {}, "Close")));
    const open = () => dialog.showModal();
    addEventListener("keydown", (event) => handleKey(event, { "?": open }));
    const help = button({ id: "help", class: "icon", title: "Keys", "aria-label": "Keys" }, open, "?");
    return element("header", {}, element("span", { class: "brand" }, "dotprof"), ...content,
        element("span", { class: "spacer" }), help, themeButton(), dialog);
}
