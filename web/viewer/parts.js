// A profile can come with other views of itself. The address says which of them is shown.
import { isOn } from "./address.js";

/** @typedef {import("./call_tree.js").Profile} Profile */

export const GROWTH_UNIT = "bytes/h";

/** @type {WeakMap<Profile, Profile>} a tree is built anew for each new object */
const growthParts = new WeakMap();

/**
 * What keeps growing, if that is asked for and there is any; else the profile, without its idle waits unless those are.
 * @param {Profile} whole
 */
export function shownPart(whole) {
    const rates = isOn("growth") && whole.growth?.rates.nodes.length ? whole.growth.rates : null;
    if (!rates) return (!isOn("idle") && whole.without_idle) || whole;
    const part = growthParts.get(whole) ?? { ...whole, ...onlyStacks(rates), unit: GROWTH_UNIT, unattributed_bytes: 0 };
    growthParts.set(whole, part);
    return part;
}

/** @param {Profile} profile */
function onlyStacks({ frames, nodes, unowned, sources }) {
    return { frames, nodes, unowned, sources };
}

/** @param {Profile} profile whether it can be weighed by number as well */
export function hasCount({ unit }) {
    return unit === "nanoseconds" || unit === "bytes";
}
