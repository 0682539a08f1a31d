// The controls above the timeline: the chosen ranges, comparison and download.
import { addressValue, changeAddress } from "../viewer/address.js";
import { button, element, handleKey } from "../viewer/dom.js";
import { formatRange } from "../viewer/units.js";
import { restButton, restChip } from "./process_choice.js";
import { addressRange, rangeKeys } from "./ranges.js";
import { editedRole } from "./timeline.js";

/** @typedef {import("./ranges.js").TimeRange} TimeRange */

const DOWNLOAD_FORMATS = [
    ["html", "Flame graph (.html)"], ["pprof", "pprof (.pb.gz)"], ["speedscope", "speedscope (.json)"],
    ["folded", "Folded stacks"], ["text", "Text table"],
];

/**
 * A chosen range. While there are two, pressing one makes it the range that dragging changes.
 * @param {"" | "base_"} role
 * @param {string} title
 * @param {TimeRange} range
 * @param {boolean} comparing
 */
function rangeChip(role, title, range, comparing) {
    const edit = () => changeAddress({ edit: role ? "base" : "" }, { replace: true });
    const remove = () => changeAddress({ ...rangeKeys(role, null), edit: "", finding: "" });
    const pressed = String(comparing && editedRole() === role);
    return element("div", { class: role ? "choice chip base" : "choice chip" },
        button({ id: `${role}range`, "aria-pressed": pressed, title: "Dragging changes this range" }, edit,
            element("b", {}, title), formatRange(range.since, range.until)),
        button({ id: `${role}remove`, class: "icon", "aria-label": `Remove the ${title.toLowerCase()}` }, remove, "×"));
}

/** @param {(format: string) => void} download */
export function downloadMenu(download) {
    const close = () => {
        if (menu.contains(document.activeElement)) summary.focus();
        menu.open = false;
    };
    const items = DOWNLOAD_FORMATS.map(([format, text]) => button({ id: `download-${format}` }, () => {
        close();
        download(format);
    }, text));
    const summary = element("summary", {}, "Download");
    const menu = element("details", { id: "download" }, summary, element("div", { class: "panel" }, ...items));
    menu.addEventListener("keydown", (event) => handleKey(event, { Escape: menu.open ? close : undefined }));
    addEventListener("click", (event) => {
        if (!event.composedPath().includes(menu)) close();
    });
    return menu;
}

/**
 * @param {() => void} compare chooses a baseline
 * @param {number} processCount of the service, in the range
 */
export function rangeControls(compare, processCount) {
    const [range, base] = [addressRange(""), addressRange("base_")];
    const hint = !base ? "Drag over a lane to see what ran then." :
        `Dragging now sets the ${editedRole() ? "baseline" : "selection"}.`;
    const zoom = () => changeAddress(rangeKeys("view_", range));
    return [
        range && rangeChip("", "Selection", range, base !== null),
        base && rangeChip("base_", "Baseline", base, true),
        restChip(),
        range && !base ? null : element("span", { class: "hint" }, hint),
        element("span", { class: "spacer" }),
        range && button({ id: "zoom-timeline" }, zoom, "Zoom timeline"),
        processCount > 1 ? restButton() : null,
        base || addressValue("base_where") ? null : button({ id: "compare" }, compare, "Compare"),
    ];
}
