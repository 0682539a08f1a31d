// New data waits while a control is held down: a click is lost if its button is replaced or moves in the middle of it.

const CLICK_DELAY = 60;

/** @type {Promise<void> | null} */
let pressInProgress = null;

export function watchPresses() {
    addEventListener("pointerdown", ({ button, target }) => {
        if (button !== 0 || !(target instanceof Element) || !target.closest("button, a, summary, input, #plot")) return;
        const ended = new AbortController();
        const options = { capture: true, signal: ended.signal };
        pressInProgress = new Promise((resolve) => {
            const end = () => {
                ended.abort();
                setTimeout(resolve, CLICK_DELAY); // the click of a finger follows in a later task
            };
            for (const name of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(name, end, options);
            addEventListener("blur", end, { signal: ended.signal });
        });
    }, { capture: true });
}

export async function afterPress() {
    await pressInProgress;
}
