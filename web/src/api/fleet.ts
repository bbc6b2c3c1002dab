import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Loaded } from "./hooks";
import type { Fleet } from "./types";

/** The fleet's counts, which the frame reads once for every page. */
export const FleetContext = createContext<Loaded<Fleet>>({});
export const useFleet = (): Loaded<Fleet> => useContext(FleetContext);
