import express, { Router } from "express";
import { requireUser } from "../auth/middleware";
import { loadPreferences, storePreferences } from "./store";

type Tree = Record<string, unknown>;

function isTree(value: unknown): value is Tree {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function mergePreferences(target: Tree, patch: Tree): Tree {
  for (const [key, value] of Object.entries(patch)) {
    if (isTree(value)) {
      const current = target[key];
      target[key] = mergePreferences(isTree(current) ? current : {}, value);
    } else {
      target[key] = value;
    }
  }
  return target;
}

export const preferences = Router();

// Display choices only: theme, column widths, collapsed panels.
preferences.patch("/me/preferences", requireUser, express.json({ limit: "4kb" }), async (req, res) => {
  if (!isTree(req.body)) return res.status(400).json({ error: "expected an object" });

  const merged = mergePreferences(await loadPreferences(res.locals.user.id), req.body);
  await storePreferences(res.locals.user.id, merged);
  return res.json(merged);
});
