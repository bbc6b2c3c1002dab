import { render } from "preact";
import { App } from "./app";
import { startRouter } from "./lib/router";
import { startTheme } from "./lib/theme";
import { language } from "./texts";

document.documentElement.lang = language;
startTheme();
startRouter();
const root = document.getElementById("app");
if (root) render(<App />, root);
