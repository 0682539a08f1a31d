// The viewer, on the profiles that tests/live/test_viewer.py spells out.
import assert from "node:assert/strict";
import { colourAt, frameAt, placeIn, press, tableNames, tableRows, tooltip } from "./reading.js";

const METHOD_BUTTON = (name) => `#methods button[title^="${name}\\a"]`;

export async function tableSumsAndSorts(page) {
    assert.equal(await page.textContent("#total"), "1 s");
    assert.deepEqual(await tableRows(page), [
        ["System.String.Concat", "500 ms 50.0%", "500 ms 50.0%"],
        ["Shop.Tree.Walk", "300 ms 30.0%", "400 ms 40.0%"],
        ["Shop.Cart.Price", "150 ms 15.0%", "550 ms 55.0%"],
        ["System.Threading.Thread.Start", "50 ms 5.0%", "1 s 100.0%"],
        ["Shop.Program.Main", "0 0.0%", "950 ms 95.0%"],
    ]);
    await page.click("#sort-total");
    assert.deepEqual((await tableNames(page)).slice(0, 2), ["System.Threading.Thread.Start", "Shop.Program.Main"]);
    await page.click("#sort-total");
    assert.equal((await tableNames(page))[0], "Shop.Tree.Walk");
    await page.click("#sort-name");
    assert.equal((await tableNames(page))[0], "Shop.Cart.Price");

    await page.goto(page.url().replace(/#.*/, "#mine=1"));
    assert.deepEqual((await tableRows(page)).map(([name, self]) => [name, self]), [
        ["Shop.Cart.Price", "550 ms 55.0%"], ["Shop.Tree.Walk", "400 ms 40.0%"], ["[framework]", "50 ms 5.0%"],
        ["Shop.Program.Main", "0 0.0%"],
    ]);
    await page.click("#count");
    assert.equal(await page.textContent("#total"), "5 samples");
    assert.equal(await page.textContent("#warnings"), "Some events were lost.");
    await page.click("#count");
    await page.click("#type-alloc");
    assert.deepEqual((await tableRows(page)).map(([name, self]) => [name, self]).sort(), [
        ["Shop.Cart.Price", "3 MB 75.0%"], ["Shop.Program.Main", "1 MB 25.0%"], ["new System.String", "4 MB 100.0%"],
    ]);
    await page.click("#type-exceptions");
    assert.equal(await page.innerText("#empty"), "Exceptions: nothing was recorded in this time.");
}

export async function graphZoomsSearchesAndInverts(page) {
    assert.deepEqual(await frameAt(page, "#flame", 3, 0.7), ["Shop.Tree.Walk", "400 ms (40.0%)", "0 (0.0%)"]);
    await page.click("#flame", await placeIn(page, "#flame", 3, 0.7));
    await page.fill("#search", "concat");
    await page.reload();
    assert.equal((await frameAt(page, "#flame", 3, 0.1))[0], "Shop.Tree.Walk");
    assert.equal(await page.textContent("#matched"), "50.0% matches");
    assert.deepEqual(await tableNames(page), ["System.String.Concat"]);
    await page.goBack();
    assert.equal((await frameAt(page, "#flame", 3, 0.1))[0], "Shop.Cart.Price");

    await page.click("#inverted");
    assert.deepEqual(await frameAt(page, "#flame", 1, 0.1), ["System.String.Concat", "500 ms (50.0%)"]);
    assert.deepEqual(await frameAt(page, "#flame", 2, 0.45), ["Shop.Tree.Walk", "100 ms (10.0%)"]);

    await page.click(METHOD_BUTTON("System.String.Concat"));
    const rows = (await page.locator("#callers").boundingBox()).height / 20;
    assert.deepEqual(await frameAt(page, "#callers", rows - 2, 0.1), ["Shop.Cart.Price", "400 ms (40.0%)"]);
    await page.click(METHOD_BUTTON("Shop.Tree.Walk"));
    assert.deepEqual(await frameAt(page, "#callees", 0, 0.1), ["Shop.Tree.Walk", "400 ms (40.0%)", "0 (0.0%)"]);
    assert.equal((await frameAt(page, "#callees", 2, 0.1))[0], "System.String.Concat");
}

export async function keyboardIsEnough(page) {
    for (let tabs = 0; await page.evaluate(() => document.activeElement.id) !== "flame"; tabs++) {
        assert(tabs < 20, "Tab does not lead to the flame graph");
        await press(page, "Tab");
    }
    await press(page, "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight");
    assert.equal((await tooltip(page))[0], "Shop.Tree.Walk");
    await press(page, "Enter");
    assert(await page.isVisible("#unzoom"));
    await press(page, "c");
    assert.equal(await page.textContent("#caption h2"), "Shop.Tree.Walk");
    await press(page, "ArrowDown", "ArrowDown");
    assert.equal((await tooltip(page))[0], "System.String.Concat");
    await press(page, "Escape", "Escape", "m", "/", "p", "r", "i", "c", "e");
    assert.equal(new URL(page.url()).hash, "#mine=1&search=price");

    const lightness = () => page.$eval("html", (root) => Number(/\d+/.exec(getComputedStyle(root).backgroundColor)));
    assert(await lightness() > 200);
    await page.emulateMedia({ colorScheme: "dark" });
    await page.waitForSelector("html[data-theme=dark]");
    assert(await lightness() < 50);
    await page.click("#theme");
    assert(await lightness() > 200);
}

export async function comparisonIsRedAndBlue(page) {
    const rows = await tableRows(page);
    assert.deepEqual(rows[0].slice(0, 2), ["Shop.Cart.Price", "+400 ms ×3"]);
    assert.deepEqual(rows.at(-1).slice(0, 2), ["Shop.Old.Gone", "−200 ms gone"]);
    const [grown, gone] = [await colourAt(page, 1, 0.4), await colourAt(page, 1, 0.9)];
    assert(grown[0] > grown[2] + 50 && gone[2] > gone[0] + 50, `${grown} and ${gone}`);
    assert.equal((await frameAt(page, "#flame", 1, 0.9))[0], "Shop.Old.Gone");
}

export async function largeProfileIsWhole(page, { total, leaf }) {
    assert.equal(await page.textContent("#total"), total);
    await page.fill("#search", leaf);
    assert.deepEqual(await tableNames(page), [leaf]);
    await page.click(METHOD_BUTTON(leaf));
    assert.equal((await frameAt(page, "#callees", 0, 0.5))[0], leaf);
}

/** Prints the milliseconds from each action until its result is painted. For tests/bench/bench_viewer.py. */
export async function measure(page, { rounds }) {
    const actions = {
        "search": "#search=method12", "search cleared": "#", "inverted": "#inverted=1", "sort": "#sort=total",
        "callers and callees": "#method=Big.Type1.Method1&module=Big", "my code only": "#mine=1",
    };
    const times = {};
    const note = (name, milliseconds) => (times[name] ??= []).push(milliseconds);
    const painted = () => page.evaluate(() =>
        new Promise((resolve) => requestAnimationFrame(() => setTimeout(() => resolve(performance.now())))));
    const timed = async (name, action, argument) => {
        const start = await page.evaluate(action, argument);
        note(name, await painted() - start);
    };
    for (let round = 0; round < rounds; round++) {
        await page.goto(page.url().replace(/#.*/, "#"));
        await page.reload();
        note("open", await painted());
        await timed("nothing", () => performance.now());
        await timed("zoom", () => {
            const [start, graph] = [performance.now(), document.getElementById("flame")];
            const { left, top } = graph.getBoundingClientRect();
            graph.dispatchEvent(new MouseEvent("click", { clientX: left + 2, clientY: top + 70 }));
            return start;
        });
        for (const [name, hash] of Object.entries(actions)) {
            await timed(name, (next) => {
                const start = performance.now();
                history.replaceState(null, "", next);
                dispatchEvent(new Event("hashchange"));
                return start;
            }, hash);
        }
    }
    console.log(JSON.stringify(times));
}
