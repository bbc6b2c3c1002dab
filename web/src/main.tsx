import { render } from "preact";

const root = document.getElementById("app");
if (root) render(<h1>gpuvigil</h1>, root);
