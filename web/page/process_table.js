// A service's processes side by side, to tell which one misbehaves.
import { element, fill } from "../viewer/dom.js";
import { formatNumber, formatValue } from "../viewer/units.js";
import { asPattern, chooseProcesses, processKeys, simpleChoice, tellingKeys } from "./process_choice.js";

/**
 * @typedef {import("./vitals_panel.js").ProcessRow} ProcessRow
 * @typedef {[heading: string, vital: string, figure: "mean" | "max", format: (value: number) => string]} FigureColumn
 */

const MOST_PROCESS_ROWS = 200;
const asBytes = (/** @type {number} */ bytes) => formatValue(bytes, "bytes");

/** @type {FigureColumn[]} */
const FIGURE_COLUMNS = [
    ["CPU cores", "cpu_cores", "mean", formatNumber],
    ["Allocated/s", "allocated_bytes_per_second", "mean", asBytes],
    ["Exceptions/s", "exceptions_per_second", "mean", formatNumber],
    ["Requests/s", "requests_per_second", "mean", formatNumber],
    ["Errors/s", "request_errors_per_second", "mean", formatNumber],
    ["Most memory", "resident_bytes", "max", asBytes],
    ["Most threads", "threads", "max", formatNumber],
    ["Longest queue", "pool_queue_length", "max", formatNumber],
];

/**
 * @param {ProcessRow} process
 * @param {FigureColumn} column
 */
function figureOf({ series }, [, vital, figure]) {
    return series[vital]?.[figure] ?? 0;
}

/**
 * @param {ProcessRow} process
 * @param {FigureColumn} column
 * @param {number} greatest in the column
 */
function figureCell(process, column, greatest) {
    const [, vital, , format] = column;
    const cell = element("td", {}, process.series[vital] ? format(figureOf(process, column)) : "–");
    cell.style.setProperty("--share", `${(100 * figureOf(process, column)) / greatest}%`);
    return cell;
}

/** @param {ProcessRow} process */
function isChosenProcess(process) {
    const chosen = simpleChoice();
    return chosen !== null && chosen.values.includes(asPattern(processKeys(process)[chosen.key] ?? ""));
}

/**
 * @param {ProcessRow} process
 * @param {ProcessRow[]} all
 */
function processBox(process, all) {
    const box = element("input", { id: `process-${all.indexOf(process)}`, type: "checkbox" });
    box.checked = isChosenProcess(process);
    box.addEventListener("change", () => {
        const chosen = all.filter((one) => (one.pid === process.pid ? box.checked : isChosenProcess(one)));
        chooseProcesses(chosen.length > 0 ? `pid=${[...new Set(chosen.map(({ pid }) => pid))].join()}` : "");
    });
    return element("label", {}, box, `pid ${process.pid}`, process.exit && element("small", {}, "ended"));
}

export class ProcessTable {
    #title = element("summary");
    #table = element("table");
    element = element("div", { class: "folds", hidden: "" },
        element("details", { id: "processes" }, this.#title, element("div", {}, this.#table)));

    /** @param {ProcessRow[]} processes */
    show(processes) {
        this.element.hidden = processes.length < 2;
        const keys = tellingKeys(processes).filter((key) => key !== "pid");
        const columns = FIGURE_COLUMNS.filter((column) => processes.some((one) => figureOf(one, column) > 0));
        const greatest = columns.map((column) => Math.max(...processes.map((one) => figureOf(one, column))));
        const busiest = processes.toSorted((a, b) => figureOf(b, FIGURE_COLUMNS[0]) - figureOf(a, FIGURE_COLUMNS[0]));
        const rows = busiest.slice(0, MOST_PROCESS_ROWS).map((process) => element("tr", {},
            element("td", {}, processBox(process, processes)),
            ...keys.map((key) => element("td", { class: "text" }, processKeys(process)[key] ?? "")),
            ...columns.map((column, at) => figureCell(process, column, greatest[at]))));
        const head = element("tr", {}, element("th", {}, "Process"),
            ...keys.map((key) => element("th", { class: "text" }, key)),
            ...columns.map(([heading]) => element("th", {}, heading)));
        const cut = processes.length > rows.length ? `, of which these are the ${rows.length} busiest` : "";
        fill(this.#title, `Processes: ${formatNumber(processes.length)}${cut}`);
        fill(this.#table, element("thead", {}, head), element("tbody", {}, ...rows));
    }
}
