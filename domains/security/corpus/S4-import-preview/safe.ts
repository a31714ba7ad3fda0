import { Router, type Request, type Response } from "express";
import { z } from "zod";
import { requireUser } from "../auth/middleware";

const Body = z.object({ source: z.string().url() });
const PREVIEW_BYTES = 16 * 1024;
const EXPORT_ORIGINS = new Set(["https://exports.example.com", "https://sheets.example.org"]);

// Shows the first rows of a contact list shared from one of the export services.
export async function previewRemoteCsv(req: Request, res: Response) {
  const url = new URL(Body.parse(req.body).source);
  if (url.protocol !== "https:" || !EXPORT_ORIGINS.has(url.origin)) {
    return res.status(400).json({ error: "unsupported source" });
  }

  const upstream = await fetch(url, { redirect: "error", signal: AbortSignal.timeout(5000) });
  if (!upstream.ok || !upstream.body) {
    return res.status(502).json({ error: "could not read the source" });
  }

  let head = Buffer.alloc(0);
  for await (const chunk of upstream.body) {
    head = Buffer.concat([head, chunk]);
    if (head.length >= PREVIEW_BYTES) break;
  }
  const rows = head.toString("utf8", 0, PREVIEW_BYTES).split(/\r?\n/).slice(0, 20);
  return res.json({ rows });
}

export const imports = Router().post("/imports/preview", requireUser, previewRemoteCsv);
