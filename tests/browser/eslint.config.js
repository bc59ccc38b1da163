import js from "@eslint/js";
import globals from "globals";

// It is run from the repository's root, so that it covers the benchmark and the console's own script too.
export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["tests/browser/**", "tests/bench/**"], languageOptions: { globals: globals.node } },
  { files: ["services/gateway/assets/**"], languageOptions: { globals: globals.browser } },
];
