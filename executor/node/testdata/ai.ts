import { tool } from "ai";
import { z } from "zod";
import { z as z3 } from "zod/v3";

export const getWeather = tool({
  description: "Gives the weather.",
  inputSchema: z.object({
    city: z.string().regex(/^[a-z]+$/i).refine((city) => city !== "Atlantis", "has sunk"),
    days: z.number().default(2),
    at: z.tuple([z.number(), z.number()]).optional(),
  }),
  execute: async ({ city, days }) => ({ city, days }),
});

export const tools = {
  count: tool({
    inputSchema: z3.object({ to: z3.number() }),
    async *execute({ to }) {
      for (let n = 1; n <= to; n++) yield n;
    },
  }),
};
