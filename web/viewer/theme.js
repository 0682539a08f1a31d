// Light or dark: the system's choice, unless the address names one.
import { addressValue, changeAddress, onAddressChange } from "./address.js";
import { button } from "./dom.js";

const THEME_CHANGED = "themechange";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export function isDark() {
    const chosen = addressValue("theme");
    return chosen === "dark" || (chosen !== "light" && systemIsDark.matches);
}

/** @param {() => void} redraw for canvases, which no style sheet reaches */
export function onThemeChange(redraw) {
    addEventListener(THEME_CHANGED, redraw);
}

/** Applies the theme from now on, and returns the button that switches it. */
export function themeButton() {
    const apply = () => {
        const theme = isDark() ? "dark" : "light";
        if (document.documentElement.dataset.theme === theme) return;
        document.documentElement.dataset.theme = theme;
        dispatchEvent(new Event(THEME_CHANGED));
    };
    apply();
    onAddressChange(apply);
    systemIsDark.addEventListener("change", apply);
    const label = "Switch between light and dark";
    const toggle = () => changeAddress({ theme: isDark() ? "light" : "dark" }, { replace: true });
    return button({ id: "theme", class: "icon", title: label, "aria-label": label }, toggle);
}
