// Builds elements. Strings only ever become text nodes or attribute values, so a name from a target stays text.

/** @typedef {Node | string | null} Content */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {...Content} content
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, attributes = {}, ...content) {
    const made = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    fill(made, ...content);
    return made;
}

/**
 * Replaces the content of `parent`. Where that removes the focused control, the new one with its id gets the focus.
 * @param {Element} parent
 * @param {...Content} content
 */
export function fill(parent, ...content) {
    const focused = parent.contains(document.activeElement) ? document.activeElement?.id : "";
    parent.replaceChildren(...content.filter((part) => part !== null));
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/**
 * Like fill, but leaves equal content in place, and with it the text that the user has selected. The old content
 * keeps its listeners too.
 * @param {Element} parent
 * @param {...Content} content
 */
export function refill(parent, ...content) {
    const made = [...element("div", {}, ...content).childNodes];
    const old = parent.childNodes;
    if (made.length !== old.length || made.some((node, at) => !node.isEqualNode(old[at]))) fill(parent, ...made);
}

/**
 * @param {Record<string, string>} attributes
 * @param {() => void} action
 * @param {...Content} content
 */
export function button(attributes, action, ...content) {
    const made = element("button", { type: "button", ...attributes }, ...content);
    made.addEventListener("click", action);
    return made;
}

/**
 * A row of buttons of which one is pressed.
 * @param {string} id
 * @param {string} label
 * @param {[value: string, text: string][]} options
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function choice(id, label, options, chosen, choose) {
    const buttons = options.map(([value, text]) =>
        button({ id: `${id}-${value}`, "aria-pressed": String(value === chosen) }, () => choose(value), text));
    return element("div", { id, class: "choice", role: "group", "aria-label": label }, ...buttons);
}

/**
 * Sizes and clears a canvas, and returns a context that measures in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function resetCanvas(canvas, width, height) {
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.height = `${height}px`;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(devicePixelRatio, devicePixelRatio);
    return context;
}

/** @param {string} name a custom property of the style sheet, such as `--text` */
export function styleValue(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}

/**
 * Calls `redraw` whenever `watched` gets another width.
 * @param {HTMLElement} watched
 * @param {() => void} redraw
 */
export function onWidthChange(watched, redraw) {
    let width = 0;
    new ResizeObserver(() => {
        if (watched.clientWidth === width) return;
        width = watched.clientWidth;
        requestAnimationFrame(redraw);
    }).observe(watched);
}

/**
 * Runs the action for a key, in either letter case, unless the browser's own shortcut or a text field is meant.
 * @param {KeyboardEvent} event
 * @param {Record<string, (() => void) | undefined>} actions
 */
export function handleKey(event, actions) {
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    const typing = event.target instanceof Element && event.target.matches("select, input:not([type=checkbox])");
    if (!action || typing || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    action();
}
