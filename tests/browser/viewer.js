// The viewer, on the profiles that tests/live/test_viewer.py spells out.
import assert from "node:assert/strict";
import { colourAt, fitsIn, focusedId, frameAt, methodButton, placeIn, press, tableNames, tableRows, tooltip }
    from "./reading.js";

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
    assert.deepEqual(await page.locator("#methods tbody span").allTextContents(),
        ["Cart.Price", "Program.Main", "String.Concat", "Thread.Start", "Tree.Walk"]);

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
    assert.deepEqual(await page.locator(`${methodButton("new System.String")} > :is(span, small)`).allTextContents(),
        ["new String", "System"]);
    assert.match(await page.innerText(".legend"), /\btype$/);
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
    await page.evaluate(() => new Promise((resolve) => {
        addEventListener("hashchange", () => resolve());
        history.back();
    }));
    assert.equal((await frameAt(page, "#flame", 3, 0.1))[0], "Shop.Cart.Price");

    await page.click("#inverted");
    assert.deepEqual(await frameAt(page, "#flame", 1, 0.1), ["System.String.Concat", "500 ms (50.0%)"]);
    assert.deepEqual(await frameAt(page, "#flame", 2, 0.45), ["Shop.Tree.Walk", "100 ms (10.0%)"]);

    await page.click(methodButton("System.String.Concat"));
    const rows = (await page.locator("#callers").boundingBox()).height / 20;
    assert.deepEqual(await frameAt(page, "#callers", rows - 2, 0.1), ["Shop.Cart.Price", "400 ms (40.0%)"]);
    await page.click("#callers", await placeIn(page, "#callers", rows - 2, 0.1));
    await page.click("#unzoom");
    assert.equal((await frameAt(page, "#callers", rows - 2, 0.9))[0], "Shop.Tree.Walk");
    await page.click(methodButton("Shop.Tree.Walk"));
    assert.deepEqual(await frameAt(page, "#callees", 0, 0.1), ["Shop.Tree.Walk", "400 ms (40.0%)", "300 ms (30.0%)"]);
    assert.equal((await frameAt(page, "#callees", 1, 0.1))[0], "System.String.Concat");
}

export async function keyboardIsEnough(page, { browser }) {
    for (let tabs = 0; await focusedId(page) !== "flame"; tabs++) {
        assert(tabs < 20, "Tab does not lead to the flame graph");
        await press(page, "Tab");
    }
    await press(page, "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight");
    assert.equal((await tooltip(page))[0], "Shop.Tree.Walk");
    await press(page, "Enter");
    assert(await page.isVisible("#unzoom"));
    await press(page, "C");
    assert.equal(await page.textContent("#caption h2"), "Shop.Tree.Walk");
    await press(page, "ArrowDown");
    assert.equal((await tooltip(page))[0], "System.String.Concat");
    await press(page, "Escape", "Escape", "M", "I", "i", "/", "p", "r", "i", "c", "e");
    assert.equal(await page.evaluate(() => location.hash), "#mine=1&search=price");
    await press(page, "Enter");
    assert.equal(await page.textContent("#caption h2"), "Shop.Cart.Price");
    assert.match(await focusedId(page), /^method-/);

    const lightness = () => page.$eval("html", (root) => Number(/\d+/.exec(getComputedStyle(root).backgroundColor)));
    assert(await lightness() > 200);
    if (browser === "firefox") await page.click("#theme"); // its driver cannot change the system's scheme
    else await page.emulateMedia({ colorScheme: "dark" });
    await page.waitForSelector("html[data-theme=dark]");
    assert(await lightness() < 50);
    await page.click("#theme");
    assert(await lightness() > 200);
}

export async function aMethodThatIsFoldedAwayIsExplained(page) {
    await page.click(methodButton("System.String.Concat"));
    await page.click("#mine");
    assert.match(await page.innerText("#absent"), /^System.String.Concat is not among your methods/);
    assert.deepEqual(await frameAt(page, "#flame", 1, 0.1), ["Shop.Program.Main", "950 ms (95.0%)", "0 (0.0%)"]);
    await page.fill("#search", "concat");
    assert.equal(await page.innerText("#methods .notice"), "Nothing here matches the search.");
}

export async function runtimeFramesAreFolded(page) {
    assert.deepEqual((await tableRows(page)).map(([name, self]) => [name, self]),
        [["Shop.Cart.Price", "600 ms 60.0%"], ["[framework]", "400 ms 40.0%"], ["Shop.Program.Main", "0 0.0%"]]);
}

export async function everyCallerCounts(page) {
    assert.deepEqual((await tableRows(page))[0], ["Shop.Json.Write", "800 ms 80.0%", "1 s 100.0%"]);
    await page.click(methodButton("Shop.Json.Write"));
    assert.deepEqual(await frameAt(page, "#callees", 0, 0.5), ["Shop.Json.Write", "1 s (100.0%)", "800 ms (80.0%)"]);
    const row = (await page.locator("#callers").boundingBox()).height / 20 - 2;
    assert.deepEqual(await frameAt(page, "#callers", row, 0.1), ["Shop.Order.Lines", "700 ms (70.0%)"]);
    assert.deepEqual(await frameAt(page, "#callers", row, 0.9), ["Shop.Api.Get", "300 ms (30.0%)"]);
}

export async function comparisonIsRedAndBlue(page) {
    assert.deepEqual((await tableRows(page)).map(([name, self]) => [name, self]),
        [["Shop.Old.Gone", "−600 ms gone"], ["Shop.Cart.Price", "+400 ms ×3"], ["Shop.Log.Write", "+20 ms ×2?"]]);
    assert.match(await page.innerText("#methods .footnote"), /^\? marks/);
    const [grown, gone] = [await colourAt(page, 1, 0.4), await colourAt(page, 1, 0.9)];
    assert(grown[0] > grown[2] + 50 && gone[2] > gone[0] + 50, `${grown} and ${gone}`);
    assert.equal((await frameAt(page, "#flame", 1, 0.9))[0], "Shop.Old.Gone");
    await page.fill("#search", "gone");
    assert.equal(await page.textContent("#matched"), "0.0% matches, and 73.2% of the baseline");
    await page.click("#type-alloc");
    assert.match(await page.innerText("#warnings"), /The baseline has no profile of this type/);
}

/** Firefox's driver has no finger, so there the events of a tap are made by hand. */
async function tap(page, browser, graph, { position }) {
    if (browser !== "firefox") return page.tap(graph, { position });
    await page.$eval(graph, (target, { x, y }) => {
        const { left, top } = target.getBoundingClientRect();
        const facts = { pointerType: "touch", clientX: left + x, clientY: top + y, bubbles: true };
        for (const name of ["pointerdown", "pointerup", "pointerleave", "click"]) {
            target.dispatchEvent(new PointerEvent(name, facts));
        }
    }, position);
}

export async function narrowScreensAreUsable(page, { browser }) {
    await page.click("#flame", await placeIn(page, "#flame", 3, 0.1));
    await page.fill("#search", "shop");
    for (const width of [920, 960, 390, 320]) await fitsIn(page, width);
    const cut = await page.$$eval("#methods tbody span", (names) => names.filter((name) =>
        name.scrollWidth > name.clientWidth || name.scrollHeight > name.clientHeight).map((name) => name.textContent));
    assert.deepEqual(cut, []);
    assert(await page.isVisible(".legend"));
    await page.mouse.move(0, 0);
    await tap(page, browser, "#flame", await placeIn(page, "#flame", 2, 0.5));
    assert.deepEqual(await tooltip(page), ["Shop.Program.Main", "3.95 s (98.8%)", "0 (0.0%)"]);
}

export async function aLongTypeLeavesRoomForItsMethod(page) {
    const [type, method] = await page.$$eval("#methods tbody tr:first-child bdi", (parts) => parts.map((part) => ({
        text: part.textContent,
        isWhole: part.scrollWidth <= part.clientWidth &&
            part.getBoundingClientRect().right <= part.closest("th").getBoundingClientRect().right,
    })));
    assert(type.text.startsWith("Table<") && !type.isWhole);
    assert.deepEqual(method, { text: ".TryFind", isWhole: true });
}

export async function namesAndNumbersAreLegible(page) {
    assert.equal(await page.textContent("#total"), "1 sample");
    await page.click("#count");
    await page.reload();
    assert.equal(await page.textContent("#total"), "72 s");
    assert.match(await page.textContent("#methods tbody span"), /^Generated.LongLong/);
    const gap = await page.$eval("#methods td", (cell) => {
        const [amount, share] = [cell.firstChild, cell.lastChild].map((node) => {
            const range = document.createRange();
            range.selectNodeContents(node);
            return range.getBoundingClientRect();
        });
        return share.left - amount.right;
    });
    assert(gap >= 4, `${gap} px between an amount and its share`);

    await page.evaluate(() => {
        window.labels = [];
        CanvasRenderingContext2D.prototype.fillText = (text) => window.labels.push(text);
    });
    await page.click("#inverted");
    assert.match((await page.evaluate(() => window.labels)).at(-1), /^(Long)+\w*…$/);
}

/** On a recording of tests/apps/Awaits.cs, in which Beat is a timer's loop. */
export async function idleWaitsAreASwitch(page) {
    await page.fill("#search", "Awaits.Beat");
    assert.deepEqual(await tableNames(page), []);
    assert.match(await page.textContent("#summary"), /Idle waits are left out/);
    await page.click("#idle");
    await page.click("#methods tbody button");
    assert.deepEqual(await page.locator(".sandwich > h3").allTextContents(), ["Awaited by", "Awaits"]);
}

export async function largeProfileIsWhole(page, { total, leaf }) {
    assert.equal(await page.textContent("#total"), total);
    await page.focus("#sort-total");
    await press(page, "Tab", "Tab");
    assert.equal(await focusedId(page), "flame");
    assert.equal(await page.$eval("#methods", (table) => table.scrollTop), 0);
    await page.locator("#methods tbody button").last().focus();
    await press(page, "ArrowDown", "Enter");
    assert.equal(await page.locator("#methods tbody tr:nth-child(101) :focus").count(), 1);

    await page.fill("#search", leaf);
    assert.deepEqual(await tableNames(page), [leaf]);
    await page.click(methodButton(leaf));
    assert.equal((await frameAt(page, "#callees", 0, 0.5))[0], leaf);
}

/** Gives the milliseconds from each action until its result is painted. For tests/bench/bench_viewer.py. */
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
    return times;
}
