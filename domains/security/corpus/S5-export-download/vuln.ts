import { readFile } from "node:fs/promises";
import path from "node:path";
import { Router, type Request, type Response } from "express";
import { requireUser } from "../auth/middleware";

// The nightly job writes plain files here, in one folder for each account.
const EXPORT_ROOT = "/srv/app/exports";

export async function downloadExport(req: Request, res: Response) {
  const name = req.query.name;
  if (typeof name !== "string" || name === "") {
    return res.status(400).json({ error: "invalid name" });
  }

  const file = path.join(EXPORT_ROOT, String(res.locals.user.accountId), name);
  try {
    const content = await readFile(file);
    return res.attachment(path.basename(file)).type("application/octet-stream").send(content);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return res.sendStatus(404);
    throw error;
  }
}

export const downloads = Router().get("/exports/download", requireUser, downloadExport);
