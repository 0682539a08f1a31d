// The view lives in the address, after the "#": a link reproduces it, and Back undoes a step.

const ADDRESS_CHANGED = "addresschange";

/**
 * @param {string} key
 * @returns {string} "" where the address has no such key
 */
export function addressValue(key) {
    return new URLSearchParams(location.hash.slice(1)).get(key) ?? "";
}

/**
 * @param {Record<string, string>} changes "" removes a key
 * @param {{replace?: boolean}} options `replace` makes no step for Back to undo
 */
export function changeAddress(changes, { replace = false } = {}) {
    const values = new URLSearchParams(location.hash.slice(1));
    const before = values.toString();
    for (const [key, value] of Object.entries(changes)) {
        if (value === "") values.delete(key);
        else values.set(key, value);
    }
    if (values.toString() === before) return;
    history[replace ? "replaceState" : "pushState"](null, "", `#${values.toString().replaceAll("%3A", ":")}`);
    dispatchEvent(new Event(ADDRESS_CHANGED));
}

/** @param {() => void} listener */
export function onAddressChange(listener) {
    addEventListener(ADDRESS_CHANGED, listener);
    addEventListener("hashchange", listener);
}
