// Starts the viewer in an HTML file, on the profiles that the file holds.
import { addressValue, changeAddress, onAddressChange } from "./viewer/address.js";
import { element } from "./viewer/dom.js";
import { pageHeader } from "./viewer/header.js";
import { Viewer } from "./viewer/viewer.js";

/** @type {{title: string, by_count: boolean, profiles: import("./viewer/call_tree.js").Profile[]}} */
const contents = JSON.parse(document.getElementById("profiles")?.textContent ?? "");
const viewer = new Viewer();
let shownType = "";

function showChosenType() {
    const profile = contents.profiles.find(({ type }) => type === addressValue("type")) ?? contents.profiles[0];
    if (profile.type === shownType) return;
    shownType = profile.type;
    viewer.show(contents.profiles.map(({ type }) => type), profile);
}

if (contents.title) document.title = `${contents.title} · dotprof`;
if (contents.by_count && !location.hash) changeAddress({ count: "1" }, { replace: true });
document.body.append(pageHeader([], element("h1", {}, contents.title)), element("main", {}, viewer.element));
onAddressChange(showChosenType);
showChosenType();
