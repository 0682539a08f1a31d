// The view lives in the address, after the "#": a link reproduces it, and Back undoes a step.

const ADDRESS_CHANGED = "addresschange";

/**
 * @param {string} key
 * @returns {string} "" where the address has no such key
 */
export function addressValue(key) {
    return new URLSearchParams(location.hash.slice(1)).get(key) ?? "";
}

/** @param {string} key a switch in the address */
export function isOn(key) {
    return addressValue(key) === "1";
}

/**
 * The address after some changes, for a link.
 * @param {Record<string, string>} changes "" removes a key
 * @param {string} start
 */
export function addressWith(changes, start = location.hash) {
    const values = new URLSearchParams(start.slice(1));
    for (const [key, value] of Object.entries(changes)) {
        if (value === "") values.delete(key);
        else values.set(key, value);
    }
    return `#${values.toString().replaceAll("%3A", ":").replaceAll("%3D", "=")}`;
}

/**
 * @param {Record<string, string>} changes
 * @param {{replace?: boolean}} options `replace` makes no step for Back to undo
 */
export function changeAddress(changes, { replace = false } = {}) {
    const next = addressWith(changes);
    if (next === addressWith({})) return;
    history[replace ? "replaceState" : "pushState"](null, "", next);
    dispatchEvent(new Event(ADDRESS_CHANGED));
}

/** @param {() => void} listener */
export function onAddressChange(listener) {
    addEventListener(ADDRESS_CHANGED, listener);
    addEventListener("hashchange", listener);
}
