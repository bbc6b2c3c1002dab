import { Store } from "./store";

type Theme = "light" | "dark";
const system = matchMedia("(prefers-color-scheme: dark)");
const ofSystem = (): Theme => (system.matches ? "dark" : "light");

export const theme = new Store<Theme>("light");

function apply(value: Theme): void {
  document.documentElement.dataset.theme = value;
  theme.set(value);
}

function chosen(): Theme {
  try {
    const kept = localStorage.getItem("theme");
    return kept === "light" || kept === "dark" ? kept : ofSystem();
  } catch {
    return ofSystem();
  }
}

export function startTheme(): void {
  apply(chosen());
  system.addEventListener("change", () => apply(chosen()));
}

/** Going back to the system's theme follows the system again. */
export function toggleTheme(): void {
  apply(theme.value === "dark" ? "light" : "dark");
  try {
    if (theme.value === ofSystem()) localStorage.removeItem("theme");
    else localStorage.setItem("theme", theme.value);
  } catch {
    // Without storage, the choice lasts until the next load.
  }
}

/** A variable of the style sheet, for what is drawn on a canvas. */
export const token = (name: string): string =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
