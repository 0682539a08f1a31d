import js from "@eslint/js";
import globals from "globals";

export default [
    { ignores: ["build/"] },
    js.configs.recommended,
    {
        rules: {
            eqeqeq: "error",
            "max-len": ["error", 120],
            "prefer-const": "error",
            // Names come from the profiled process and must never be read as markup.
            "no-restricted-properties": [
                "error", { property: "innerHTML" }, { property: "outerHTML" }, { property: "insertAdjacentHTML" },
            ],
        },
    },
    { files: ["web/**"], languageOptions: { globals: globals.browser } },
    { files: ["tests/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
