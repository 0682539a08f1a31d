// Which of a service's processes the page shows: `where` in the address, as the routes take it.
import { addressValue, changeAddress } from "../viewer/address.js";
import { button, choice, element, refill } from "../viewer/dom.js";

/** @typedef {import("./vitals_panel.js").ProcessRow} ProcessRow */

export const ALL_PROCESSES = { where: "", base_where: "", per: "", finding: "" };

/**
 * @param {ProcessRow} process
 * @returns {Record<string, string | undefined>} what it can be chosen by
 */
export function processKeys({ pid, version, runtime, labels }) {
    return { pid: String(pid), version: version ?? "", runtime: runtime ?? "", ...labels };
}

/**
 * The keys whose values tell some of the processes apart.
 * @param {ProcessRow[]} processes
 */
export function tellingKeys(processes) {
    const all = processes.map(processKeys);
    return [...new Set(all.flatMap(Object.keys))].filter((key) => new Set(all.map((keys) => keys[key] ?? "")).size > 1);
}

/** @param {string} value a condition has no escapes, but "?" stands for any character */
export function asPattern(value) {
    return value.replace(/[,=*[\]\\]/g, "?");
}

/** @returns {{key: string, values: string[]} | null} null unless the choice is by the values of one key */
export function simpleChoice() {
    const parts = /^([^=!,]+)=([^=]+)$/.exec(addressValue("where"));
    return parts && { key: parts[1], values: parts[2].split(",") };
}

/** @param {string} where a comparison with the rest stays on while there is a rest */
export function chooseProcesses(where) {
    changeAddress(where ? { where, finding: "" } : ALL_PROCESSES);
}

export function restButton() {
    if (!addressValue("where") || addressValue("base_where")) return null;
    const compare = () => changeAddress({ base_where: "rest", base_since: "", base_until: "", edit: "" });
    return button({ id: "compare-rest", title: "With the other processes, over the same minutes" }, compare,
        "Compare with the rest");
}

export function restChip() {
    const others = addressValue("base_where");
    if (!others) return null;
    const chip = choice("per", "Compare for each", [["process", "per process"], ["request", "per request"]],
        addressValue("per") || "process", (per) => changeAddress({ per }));
    const text = others === "rest" ? "the rest" : others;
    chip.classList.add("chip", "base");
    chip.prepend(element("span", {}, element("b", {}, "Baseline"), text));
    chip.append(button({ id: "rest-remove", class: "icon", "aria-label": "Remove the baseline" },
        () => changeAddress({ base_where: "", per: "" }), "×"));
    return chip;
}

/** A list of every value that tells processes apart. */
export class ProcessChooser {
    element = element("select", { id: "where", "aria-label": "Processes", hidden: "" });

    constructor() {
        this.element.addEventListener("change", () => chooseProcesses(this.element.value));
    }

    /** @param {ProcessRow[]} processes */
    show(processes) {
        const where = addressValue("where");
        const groups = tellingKeys(processes).map((key) => {
            const values = [...new Set(processes.map((process) => processKeys(process)[key] ?? ""))].filter(Boolean);
            return element("optgroup", { label: key },
                ...values.sort((a, b) => a.localeCompare(b, "en", { numeric: true })).map((value) =>
                    element("option", { value: `${key}=${asPattern(value)}` }, `${key} ${value}`)));
        });
        const isListed = groups.some((group) => [...group.querySelectorAll("option")].some((o) => o.value === where));
        const unlisted = element("option", { value: where }, where.replace(/^(\w+)=/, "$1 "));
        refill(this.element, element("option", { value: "" }, "All processes"), where && !isListed ? unlisted : null,
            ...groups);
        if (this.element.value !== where) this.element.value = where;
        this.element.hidden = !where && groups.length === 0;
    }
}
