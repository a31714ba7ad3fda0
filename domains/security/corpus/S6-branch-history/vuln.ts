import childProcess from "node:child_process";
import { promisify } from "node:util";
import { Router } from "express";
import { z } from "zod";
import { requireRepoReader } from "../auth/middleware";

const run = promisify(childProcess.exec);

const Query = z.object({ branch: z.string().min(1).max(200).default("main") });

async function readRecentCommits(repoDir: string, branch: string) {
  const ref = `refs/heads/${branch}`;
  const { stdout } = await run(`git log -n 30 --format=%H%x00%s "${ref}" --`, {
    cwd: repoDir,
    timeout: 10_000,
  });
  return stdout
    .split("\n")
    .filter(Boolean)
    .map((line) => {
      const [sha, subject] = line.split("\0");
      return { sha, subject };
    });
}

export const history = Router().get("/repos/:repoId/commits", requireRepoReader, async (req, res) => {
  const { branch } = Query.parse(req.query);
  try {
    res.json({ commits: await readRecentCommits(res.locals.repo.directory, branch) });
  } catch {
    res.status(404).json({ error: "unknown branch" });
  }
});
