// Questions to the server, whose answers are never used out of order.

export async function ask(question, body) {
  const response = await fetch(`/api/${question}`, { method: "POST", body }).catch(() => {
    throw new Error("The server does not answer. Is “widemargin demo” still running?");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// Returns a function that runs `task` now or, if it is running, once more when it has ended.
// However fast a slider moves, no queue builds up, and the last answer is for the last state.
export function oneAtATime(task) {
  let isRunning = false;
  let isWanted = false;
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isWanted) {
        isWanted = false;
        await task();
      }
    } finally {
      isRunning = false;
    }
  };
}
