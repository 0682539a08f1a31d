// The line above the graph that says what a profile covers, and the warnings below it.
import { isOn } from "./address.js";
import { ROOT_NODE } from "./call_tree.js";
import { element } from "./dom.js";
import { GROWTH_UNIT } from "./parts.js";
import { formatChange, formatGrowth, formatMoment, formatNumber, formatRange, formatValue } from "./units.js";

/**
 * @typedef {import("./call_tree.js").CallTree} CallTree
 * @typedef {import("./call_tree.js").Profile} Profile
 */

/** @type {Record<string, string | undefined>} */
const SCALED_TO = { second: "the same length", process: "as many processes", request: "as many requests" };

/** @param {Profile} profile */
function timeCovered({ start_ms, end_ms, is_level }) {
    if (start_ms <= 0) return "";
    return is_level ? `as of ${formatMoment(end_ms)}` : formatRange(start_ms, end_ms);
}

/**
 * @param {Profile} profile
 * @param {CallTree} tree
 */
function changeOfTotal({ base, base_scale = 1, base_per = "second" }, tree) {
    if (!base) return null;
    const [total, baseTotal] = [tree.total[ROOT_NODE], tree.baseTotal[ROOT_NODE]];
    const chance = total !== baseTotal && tree.mayBeChance(total, baseTotal) ? "?" : "";
    const change = `${formatChange(total - baseTotal, tree.unit)} (${formatGrowth(total, baseTotal)}${chance})`;
    const goal = SCALED_TO[base_per];
    const scaled = base_scale === 1 || !goal ? "" : `, scaled ×${formatNumber(base_scale)} to ${goal}`;
    return element("span", {}, element("b", { class: total > baseTotal ? "grew" : "shrank" }, change),
        ` against the baseline${timeCovered(base) ? ` (${timeCovered(base)})` : ""}${scaled}`);
}

/**
 * @param {Profile} whole
 * @param {Profile} shown
 */
function growthRemark({ growth, lacks_base }, shown) {
    if (!growth || lacks_base) return "";
    const keepsGrowing = growth.rates.nodes.length > 0;
    if (shown.unit === GROWTH_UNIT) return "Only the stacks whose live bytes kept growing, by how fast.";
    if (keepsGrowing) return "Some of it keeps growing.";
    if (!isOn("growth")) return "";
    return growth.is_judged ? "No stack's live bytes kept growing in this range. This is all that is alive." :
        "This range has too few windows to tell what keeps growing. This is all that is alive.";
}

/**
 * @param {Profile} whole
 * @param {Profile} shown the part of it
 * @param {CallTree} tree
 */
export function summaryOf(whole, shown, tree) {
    const { source, unattributed_bytes, remarks, base } = shown;
    const noun = tree.total[ROOT_NODE] === 1 ? tree.unit.replace(/s$/, "") : tree.unit;
    const counted = ["nanoseconds", "bytes", GROWTH_UNIT].includes(tree.unit) ? "" : ` ${noun}`;
    const older = `${formatValue(unattributed_bytes, "bytes")} more was allocated before profiling began`;
    const notes = [growthRemark(whole, shown), shown === whole.without_idle ? "Idle waits are left out." : "",
        ...remarks, ...(base?.remarks ?? []).map((remark) => `Baseline: ${remark}`)];
    const plain = (/** @type {string} */ text) => (text ? element("span", {}, text) : null);
    return [element("strong", { id: "total" }, formatValue(tree.total[ROOT_NODE], tree.unit) + counted),
        plain(timeCovered(shown)), changeOfTotal(shown, tree), plain(unattributed_bytes > 0 ? older : ""),
        plain(source && `source: ${source}`),
        ...notes.filter(Boolean).map((note) => element("span", { class: "remark" }, note))];
}

/**
 * @param {Profile} whole
 * @param {Profile} shown
 */
export function warningsOf({ lacks_base }, { warnings, base }) {
    const ofBase = base?.warnings.filter((warning) => !warnings.includes(warning)) ?? [];
    const all = [...(lacks_base ? ["The baseline has no profile of this type, so nothing is compared."] : []),
        ...warnings, ...ofBase.map((warning) => `Baseline: ${warning}`)];
    return all.map((text) => element("li", {}, text));
}
