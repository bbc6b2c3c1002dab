import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { address } from "../lib/router";

/** Something small that `text` explains on hover, focus and touch. */
export function Hint(props: { text: string; class?: string; children: ComponentChildren }) {
  return (
    <button type="button" class={`hint ${props.class ?? ""}`} aria-label={props.text} data-tip={props.text}>
      {props.children}
    </button>
  );
}

/** A box that floats by a place in the window, and stays inside the window. */
export function Floating(props: { x: number; top: number; bottom: number; children: ComponentChildren }) {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!box.current) return;
    const { offsetWidth: width, offsetHeight: height, style } = box.current;
    style.left = `${Math.max(8, Math.min(props.x - width / 2, document.documentElement.clientWidth - width - 8))}px`;
    style.top = `${props.top - height > 16 ? props.top - height - 8 : props.bottom + 8}px`;
  });
  return (
    <div ref={box} class="tooltip" role="tooltip">
      {props.children}
    </div>
  );
}

/** Shows the `data-tip` of whatever has the pointer or the focus. */
export function Tooltips() {
  const [shown, setShown] = useState<{ target: HTMLElement } | null>(null);
  useEffect(() => {
    const show = (event: Event): void => {
      const target = event.target instanceof Element ? event.target.closest<HTMLElement>("[data-tip]") : null;
      setShown(target && { target });
    };
    const hide = (): void => setShown(null);
    const stop = new AbortController();
    const options = { signal: stop.signal, capture: true };
    for (const kind of ["pointerover", "focusin"]) addEventListener(kind, show, options);
    addEventListener("focusout", hide, options);
    addEventListener("scroll", () => setShown((old) => old && { ...old }), options);
    addEventListener("keydown", (event) => event.key === "Escape" && hide(), options);
    const unsubscribe = address.subscribe(hide);
    return () => {
      stop.abort();
      unsubscribe();
    };
  }, []);
  if (!shown?.target.isConnected) return null;
  const { left, width, top, bottom } = shown.target.getBoundingClientRect();
  return (
    <Floating x={left + width / 2} top={top} bottom={bottom}>
      {shown.target.dataset.tip}
    </Floating>
  );
}
