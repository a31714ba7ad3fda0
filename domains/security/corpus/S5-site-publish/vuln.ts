import { mkdir, writeFile } from "node:fs/promises";
import path from "node:path";
import { Router } from "express";
import { z } from "zod";
import { requireSiteOwner } from "../auth/middleware";

// One folder for each site, named by its numeric id. Only this route writes to them.
const SITES_ROOT = "/srv/app/sites";

const Bundle = z.object({
  assets: z.array(z.object({ name: z.string().min(1).max(200), base64: z.string() })).max(200),
});

function resolveAssetPath(siteId: number, name: string): string | null {
  const siteDir = path.join(SITES_ROOT, String(siteId));
  const target = path.resolve(siteDir, name);
  return target.startsWith(siteDir) ? target : null;
}

export const publishing = Router().put("/sites/:siteId/assets", requireSiteOwner, async (req, res) => {
  const writes: Array<{ target: string; content: Buffer }> = [];
  for (const asset of Bundle.parse(req.body).assets) {
    const target = resolveAssetPath(res.locals.site.id, asset.name);
    if (!target) return res.status(400).json({ error: "invalid asset name" });
    writes.push({ target, content: Buffer.from(asset.base64, "base64") });
  }

  for (const { target, content } of writes) {
    await mkdir(path.dirname(target), { recursive: true });
    await writeFile(target, content);
  }
  return res.json({ published: writes.length });
});
