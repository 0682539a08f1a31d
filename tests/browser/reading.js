// Reads the viewer as its user does.
import assert from "node:assert/strict";

/** The table, as [full name, self, total] with the texts shown, such as "300 ms 30.0%". */
export function tableRows(page) {
    return page.$$eval("#methods:visible tbody tr", (rows) => rows.map((row) => [
        row.querySelector("button").title.split("\n")[0],
        ...[...row.querySelectorAll("td")].map((cell) => `${cell.firstChild.data} ${cell.lastChild.textContent}`),
    ]));
}

export async function tableNames(page) {
    return (await tableRows(page)).map(([name]) => name);
}

/** The tooltip, as its title and then its values. */
export function tooltip(page) {
    return page.locator("#tooltip:visible").locator("strong, dd").allTextContents();
}

/** A place in a flame graph, by its row from the top and a fraction of the width. */
export async function placeIn(page, graph, row, fraction) {
    const { width } = await page.locator(graph).boundingBox();
    return { position: { x: width * fraction, y: 20 * row + 10 } };
}

export async function frameAt(page, graph, row, fraction) {
    await page.mouse.move(0, 0); // Firefox drops a move to where the pointer is
    await page.hover(graph, await placeIn(page, graph, row, fraction));
    return tooltip(page);
}

/** The red, green and blue at the upper edge of a row, where no text is. */
export function colourAt(page, row, fraction) {
    const read = (canvas, [x, y]) => [...canvas.getContext("2d").getImageData(canvas.width * x, y, 1, 1).data];
    return page.$eval("#flame canvas", read, [fraction, 20 * row + 1]);
}

export async function press(page, ...keys) {
    for (const key of keys) await page.keyboard.press(key);
}

export function methodButton(name) {
    return `#methods button:is([title="${name}"], [title^="${name}\\a"])`;
}

export function focusedId(page) {
    return page.evaluate(() => document.activeElement.id);
}

/** Sets the window's width, and fails if the page then scrolls sideways. */
export async function fitsIn(page, width) {
    await page.setViewportSize({ width, height: 740 });
    const excess = await page.$eval("html", (root) => root.scrollWidth - root.clientWidth);
    assert.equal(excess, 0, `the page is ${excess} px too wide for ${width} px`);
}
