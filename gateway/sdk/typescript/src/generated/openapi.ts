// Generated from docs/spec/platform.openapi.json by .scripts/sdk-typescript --update.

export type paths = Record<string, never>;
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        Answer: {
            /** @description Left out if the revision's schema or limits refused the input. */
            call?: string;
            error?: components["schemas"]["Failure"];
            output?: unknown;
        };
        AnswerChange: {
            /** @description ID of the live call that had the input. */
            call: string;
            erased?: boolean;
            input?: unknown;
            large?: boolean;
            new?: components["schemas"]["Answer"];
            old?: components["schemas"]["Answer"];
        };
        Archival: {
            /** Format: date-time */
            at: string;
            by: string;
        };
        Attempt: {
            /** @enum {string} */
            grade: "passed" | "failed" | "unknown";
            invocation?: string;
            /** @description Why the case did not run, or its grade is unknown, or how its requests differ from those expected. */
            note?: string;
            /** Format: double */
            score?: number | null;
            /** @description The scorer's call. */
            scoring?: string;
            /** @description Whether it timed out without spending its processor time. */
            starved?: boolean;
            usage: components["schemas"]["Usage"];
        };
        CallInput: {
            /** @description Whether it is a hidden case's. */
            hidden?: boolean;
            id: string;
            input: unknown;
            tool: string;
        };
        CallRequest: {
            /** @description Run this artifact, released or not, with no secrets. Needs develop in place of invoke. */
            draft?: string;
            expected_artifact?: string;
            /** Format: int64 */
            expected_release?: number;
            /** @description Whether the ID was made up for this one try, so that a retry would have another. A tool with network access is then refused. Not part of the request's identity. */
            generated_id?: boolean;
            /** @description An object of keyword arguments. */
            input: unknown;
            /** @description With draft: run it with its hosts and secrets, and put its exchanges in the receipt. Needs policy_admin too. */
            record?: boolean;
            tool: string;
            /**
             * Format: int64
             * @description How long to wait for a final state; 30000 by default. Not part of the request's identity.
             */
            wait_ms?: number | null;
        };
        CallSummary: {
            caller: string;
            /** @description ID of the canary that served it in place of its release. */
            canary?: string;
            code?: string;
            development?: string;
            /** @description Whether it is a call of a draft, or below one. */
            draft?: boolean;
            evaluation?: string;
            id: string;
            parent?: string;
            /**
             * Format: int64
             * @description Null for a call of a draft, or one that serves an evaluation or a development.
             */
            release: number | null;
            /** @description Whether it is a call of a replay, or below one. */
            replay?: boolean;
            /** Format: date-time */
            settled_at: string;
            /** @enum {string} */
            state: "succeeded" | "failed" | "cancelled" | "not_started" | "abandoned";
            tool: string;
            /** Format: int64 */
            wall_ms: number | null;
        };
        Canary: {
            artifact_digest: string;
            decision: string;
            id: string;
            /** Format: int64 */
            percent: number;
            /** Format: date-time */
            started_at: string;
            started_by: string;
        };
        Case: {
            /** @description Whether this only holds the place of a case that was erased. */
            erased?: boolean;
            expected?: unknown;
            /** @description Shown only to an auditor. */
            hidden?: boolean;
            /** @description The requests that the call makes, and their answers. An empty list means that it makes none. */
            http?: components["schemas"]["Exchange"][] | null;
            id?: string;
            input: unknown;
            /** @description A JSON Schema for the output. */
            matches?: unknown;
            /**
             * Format: date-time
             * @description What the tool's clock shows.
             */
            now?: string;
            /** @description The name of an exception, or of one of its bases. */
            raises?: string;
            succeeds?: boolean;
            /**
             * Format: double
             * @description How far each number may be from the expected one.
             */
            tolerance?: number;
        };
        CaseReport: {
            /** @description What the candidate produced; null if it did not run. */
            actual: components["schemas"]["Result"] | null;
            baseline: components["schemas"]["Attempt"] | null;
            candidate: components["schemas"]["Attempt"];
            case: components["schemas"]["Case"];
            erased?: boolean;
            /** @description Whether it came with the evaluation or its candidate, and the tool did not hold it. */
            new?: boolean;
            /**
             * Format: int64
             * @description The case's place in the suite, from 1.
             */
            number: number;
            seen?: boolean;
        };
        ChildRefusal: {
            error: components["schemas"]["Failure"];
            /**
             * Format: int64
             * @description Its place among the call's requests, from 1.
             */
            number: number;
            /** @description Left out if the composite did not declare it, and from older records. */
            tool?: string;
        };
        ChildRequest: {
            input: unknown;
            /**
             * Format: int64
             * @description From 1, in the order of asking.
             */
            number: number;
            tool: string;
        };
        Comparison: {
            /** @description The current artifact, or after a revocation the newest earlier one that can run; left out when there is none. */
            baseline?: string;
            candidate: string;
            environment: string;
            /** @description The digest of its runtime. */
            executor_image: string;
            /** @description Its name and version. */
            harness: string;
            model?: string;
            /** @description The candidate's profile. */
            permissions: string;
            provider?: string;
            /** @description IDs of the tasks, all of which count. */
            tasks: string[] | null;
            /** @description The other tools that the model has. */
            tools?: string[] | null;
        };
        Conditions: {
            /** @description The requests that the call makes, and their answers. An empty list means that it makes none. */
            http?: components["schemas"]["Exchange"][] | null;
            /**
             * Format: date-time
             * @description What the tool's clock shows.
             */
            now?: string;
        };
        Content: {
            digest: string;
            /** Format: int64 */
            size: number;
        };
        Decision: {
            /** @description Null when there was no tool to compare with. */
            baseline: components["schemas"]["Tally"] | null;
            candidate: components["schemas"]["Tally"];
            /**
             * Format: date-time
             * @description With hidden cases, shown only to an auditor.
             */
            decided_at?: string;
            id: string;
            reason: string;
            /** @description Of the grades, and the receipts behind them. */
            trials?: string;
            /** @enum {string} */
            verdict: "accepted" | "rejected" | "incomplete" | "cancelled" | "unknown_consumption";
        };
        Disposition: {
            /** Format: date-time */
            at?: string;
            /** @description Who brought it to this state, where someone did. */
            by?: string;
            /** @description Why it was declined or revoked, is stale, or its canary ended. */
            reason?: string;
            /**
             * Format: int64
             * @description The release that it became, even if that was then revoked.
             */
            release?: number;
            /** @enum {string} */
            state: "waiting" | "published" | "canary" | "canary_ended" | "superseded" | "declined" | "stale" | "revoked" | "archived";
            /** @description The decision on its proposer's later revision. */
            superseded_by?: string;
        };
        Evaluation: {
            /** @description Whether the baseline release, or an artifact that it pins, was revoked. */
            after_revocation?: boolean;
            /**
             * Format: int64
             * @description Under paired.v1, its number against this baseline.
             */
            attempt?: number;
            /** @description The artifact that the candidate is compared with; left out when there is none. */
            baseline?: string;
            /**
             * Format: int64
             * @description 0 before the first release.
             */
            baseline_release: number;
            candidate: string;
            /**
             * Format: int64
             * @description The visible ones.
             */
            cases: number;
            /**
             * Format: int64
             * @description The tool's count of cases added outside a release.
             */
            cases_added?: number;
            /** @description What an outside evaluator registered. */
            comparison?: string;
            /** @description Null until the evaluation ends. */
            decision: components["schemas"]["Decision"] | null;
            /** @description What became of it. Only if it was accepted. */
            disposition?: components["schemas"]["Disposition"];
            /**
             * Format: int64
             * @description How many examples of the source were taken as cases.
             */
            doctests?: number;
            /** Format: int64 */
            done: number;
            /**
             * Format: int64
             * @description After a revocation, the release whose artifact is the baseline, if one is usable.
             */
            earlier_release?: number;
            /** @description The candidate's function. */
            function: string;
            harness: string;
            /** @description Shown only to a key with audit. */
            hidden?: components["schemas"]["Hidden"];
            /** @description Hidden cases that must also pass. The holdout is the policy's. */
            hidden_suite?: string;
            id: string;
            /** @description Only in the answer to the request that pushed the candidate. */
            inherited?: components["schemas"]["Inheritance"];
            /** @description Whether an administrator allowed it what live_eval does, though its policy does not. */
            live_eval?: boolean;
            /** @description Only under move.v1. */
            move?: components["schemas"]["MoveBasis"];
            /**
             * Format: int64
             * @description How many of those, the last ones, the tool did not hold; with replaces_cases, all. Older evaluations lack it.
             */
            new_cases?: number | null;
            /** @description Likewise: what its author should know, such as a package that was held back. */
            notes?: string[] | null;
            policy: components["schemas"]["Policy"];
            profile: string;
            /** @description Who pushed the candidate. */
            proposer: string;
            /** @description Why it was proposed, in the words of requested_by. */
            reason?: string;
            replaces_cases?: boolean;
            requested_by: string;
            scope: string;
            /** Format: date-time */
            started_at: string;
            /** @description The visible cases. */
            suite: string;
            tenant: string;
            tool: string;
        };
        EvaluationRequest: {
            /** @description A digest, or its first 8 or more digits. */
            artifact?: string;
            /** @description Added to the cases that the tool holds. Hidden ones need policy_admin. */
            cases?: components["schemas"]["Case"][] | null;
            /** @description From the outside evaluator that the policy names. */
            comparison?: components["schemas"]["Comparison"];
            /** @description Also add the examples in the pushed source as cases. */
            doctests?: boolean;
            /** @description Refuse, as release_mismatch, code that the tool was rolled back from. */
            keep_rollbacks?: boolean;
            /** @description Evaluate as if the policy had live_eval, and leave the policy as it is. Needs policy_admin. */
            live_eval?: boolean;
            /** @description A revision to push and evaluate, all or nothing. */
            push?: components["schemas"]["PushRequest"];
            /** @description Why it is proposed, for its reviewer. At most 4 KiB. An evaluation keeps the reason that it started with. */
            reason?: string;
            /** @description Drop the cases that the tool holds. Needs policy_admin. */
            replace_cases?: boolean;
            tool: string;
        };
        Exchange: {
            request: components["schemas"]["ExchangeRequest"];
            response: components["schemas"]["ExchangeResponse"];
        };
        ExchangeRequest: {
            base64?: string;
            /** @description Those that it must have. Others are not compared. */
            headers?: {
                [key: string]: string;
            };
            /** @description Values that may differ: a JSON pointer into the body, ?NAME for a parameter of the query, or body for all of it. */
            ignore?: string[] | null;
            json?: unknown;
            method: string;
            text?: string;
            url: string;
        };
        ExchangeResponse: {
            base64?: string;
            /**
             * @description In place of an answer: silence, or a broken connection.
             * @enum {string}
             */
            error?: "timeout" | "reset";
            headers?: {
                [key: string]: string;
            };
            json?: unknown;
            /** Format: int64 */
            status?: number;
            text?: string;
        };
        Failure: {
            code: string;
            /** @description The exception's class, then its bases. */
            exception?: string[] | null;
            message: string;
            traceback?: string;
        };
        Fallback: {
            /** @enum {string} */
            cause: "signal" | "review";
            /** @description The artifact that was revoked. */
            from: string;
            reason: string;
            /**
             * Format: int64
             * @description The newest release whose artifact was not.
             */
            to: number;
        };
        File: {
            digest: string;
            media_type: string;
            /** @description Chosen by a caller or a tool, and so not safe to use as a path. */
            name: string;
            /** Format: int64 */
            size: number;
        };
        Found: {
            /** @description Why it ranked by words, although the server has an embedding model. */
            fallback?: string;
            /** @description Best first. */
            hits: components["schemas"]["Hit"][] | null;
            /**
             * @description Absent if there was no query.
             * @enum {string}
             */
            ranked_by?: "words" | "meaning";
            /**
             * Format: int64
             * @description How many tools of the scope have a release that is not revoked.
             */
            released: number;
            /**
             * Format: int64
             * @description In a search by meaning, how many tools could be found only by their words.
             */
            unembedded?: number;
        };
        Grounds: {
            /**
             * Format: int64
             * @description The visible ones.
             */
            cases_passed: number;
            decision: string;
            /** Format: date-time */
            released_at: string;
            rule: string;
        };
        Hidden: {
            /**
             * Format: int64
             * @description Those that must pass.
             */
            cases: number;
            comparison?: components["schemas"]["Comparison"];
            /** Format: int64 */
            done: number;
            /**
             * Format: double
             * @description After a revocation that left no baseline, the mean score that the candidate must reach on the holdout.
             */
            floor?: number;
            /**
             * Format: int64
             * @description The holdout's cases, or an outside evaluator's tasks.
             */
            holdout: number;
            /** @description The whole reason for the verdict. */
            reason?: string;
            /** @description Of the outside evaluator's report, once it has come. */
            report?: string;
            /** @description Of the order in which they run. */
            seed: string;
            /** @description Null unless every paired outcome has its proof. */
            statistics: components["schemas"]["Statistics"] | null;
            trials?: string;
        };
        Hit: {
            artifact_digest: string;
            /** @description Its first 2,000 characters. */
            description: string;
            evidence: components["schemas"]["Grounds"];
            /** @description With schemas=true: in the form that models' APIs accept. */
            input_schema?: unknown;
            /** @description Whether it, or a child of it, may reach a host. */
            network: boolean;
            parameters: string[] | null;
            /**
             * Format: int64
             * @description Of this release, that succeeded or failed in the last seven days.
             */
            recent_calls: number;
            /** Format: int64 */
            release: number;
            /** @description From each top-level property that input_schema renames to the tool's own name for it. */
            renamed?: {
                [key: string]: string;
            };
            /**
             * Format: double
             * @description It compares the hits of one search only.
             */
            score: number;
            /**
             * Format: double
             * @description Of those; null when there are none.
             */
            success_rate: number | null;
            tool: string;
        };
        Inheritance: {
            /** @description The earlier options that were not kept, since the source states their key. */
            dropped?: components["schemas"]["PushOptions"];
            /** @description The earlier artifact. */
            from: string;
            function?: string;
            hosts?: string[] | null;
            packages?: string[] | null;
            profile?: string;
            secrets?: string[] | null;
        };
        Limits: {
            /**
             * Format: int64
             * @description Of a call's files, each way. Left out for 100 MiB.
             */
            file_bytes?: number;
            /** Format: int64 */
            input_bytes?: number;
            /** Format: int64 */
            memory_bytes?: number;
            /** Format: int64 */
            output_bytes?: number;
            /** Format: int64 */
            processes?: number;
            /** Format: int64 */
            wall_ms?: number;
        };
        MoveBasis: {
            /** @description The one that accepted the baseline. Its cases are run, and its trials are the baseline's. */
            decision: string;
            /** @description None of that decision's cases remained, so those that the tool held were run, on which the baseline has no grades. */
            held_cases?: boolean;
            /** @description The tool's own, which must still be in force for the move to be released. */
            policy: components["schemas"]["Policy"];
            /** @description The scorer of those trials. */
            scorer?: string;
        };
        Permissions: {
            /** @description By the secret's name. One that is left out is raw. */
            bindings?: {
                [key: string]: components["schemas"]["SecretBinding"];
            };
            /** @description Tools with hosts or secrets that it may have as children. */
            calls?: string[] | null;
            hosts?: string[] | null;
            /** @description Those above the default profile's. */
            limits?: components["schemas"]["Limits"];
            secrets?: string[] | null;
        };
        Person: {
            /** @description A verified email, or else a name that its owner may have chosen. */
            name: string;
            /** @description The provider's own ID. */
            sub: string;
        };
        Playback: {
            /** @description Positions of the exchanges that answered a request, from 0. */
            answered?: number[] | null;
            conditions: string;
            unexpected?: components["schemas"]["UnexpectedRequest"][] | null;
        };
        Policy: {
            /** @description Whether it is the scope's. */
            inherited?: boolean;
            /** @description As in its parameters. */
            live_eval?: boolean;
            /** Format: int64 */
            revision: number;
            rule: string;
            /** @description Left out for the default: suite.v1 with no parameters. */
            spec?: string;
        };
        Principal: {
            capabilities: string[] | null;
            /** Format: date-time */
            expires_at?: string;
            /** @description ID of the key, for the audit log. */
            key: string;
            /** @description Whether the tenant is the one that runs the platform. */
            operator: boolean;
            /** @description Set for a caller from the identity provider. */
            person?: components["schemas"]["Person"];
            /** @description Scope names, or * for all. */
            scopes: string[] | null;
            /** @description The caller. Keys with one subject are one caller. */
            subject: string;
            tenant: string;
        };
        Problem: {
            /** @description Stable name of the refusal. */
            code: string;
            detail: string;
            /** @description With answers_changed. */
            replay?: components["schemas"]["Replay"];
            /** Format: int64 */
            status: number;
            title: string;
        };
        Promotion: {
            artifact_digest: string;
            scope: string;
        };
        PublishRequest: {
            /** @description Accept the changed answers of the decision's first replay, or of one that this subject was refused for. */
            accept_changes?: boolean;
            /** @description Publish even if the schemas change so as to break callers. */
            allow_breaking?: boolean;
            /** @description Publish even a development's candidate that was not made from the current revision. */
            allow_undo?: boolean;
            decision: string;
            /**
             * Format: int64
             * @description With accept_changes: accept the replay of this number, and no other.
             */
            replay?: number;
        };
        PushOptions: {
            function?: string;
            hosts?: string[] | null;
            packages?: string[] | null;
            profile?: string;
            secrets?: string[] | null;
        };
        PushRequest: {
            /** @description With grant, as in a grant. */
            bindings?: {
                [key: string]: components["schemas"]["SecretBinding"];
            };
            description?: string;
            /** @description The revision is only to be tried. It displaces no other push as the tool's latest, and adds no tool to the list. */
            draft?: boolean;
            /** @description The name of the source's file, unless that is named after the tool. */
            file?: string;
            /** @description Uploaded data files, by their paths from its folder. If the source declares files and none is given, they are the current release's. */
            files?: {
                [key: string]: components["schemas"]["Content"];
            };
            /** @description A function's name, or its framework's name for it. __main__ runs the source as a command. */
            function?: string;
            /** @description Grant the tool the profile, hosts and secrets that this request names. Needs policy_admin. */
            grant?: boolean;
            /** @description With grant, also the children that the source declares. */
            grant_calls?: boolean;
            /** @description Added to the profile's. */
            hosts?: string[] | null;
            input_schema?: unknown;
            /**
             * @description A procedure has only a source, a description and a lineage.
             * @enum {string}
             */
            kind?: "tool" | "procedure";
            /** @description The source files that it imports, by their paths from its folder. */
            modules?: {
                [key: string]: string;
            };
            /** @description Inherit nothing from the current release. */
            no_inherit?: boolean;
            output_schema?: unknown;
            /** @description Requirements, beside those that the source declares. */
            packages?: string[] | null;
            /** @description The revision that this one changes. */
            parent?: string;
            /** @description A profile's name. */
            profile?: string;
            /** @description Take the whole revision from another scope. Every other field must then be empty. */
            promote?: components["schemas"]["Promotion"];
            /** @description ID of the request that led to it. */
            request?: string;
            /** @description Likewise, names of secrets. */
            secrets?: string[] | null;
            source: string;
        };
        Receipt: {
            artifact_digest: string;
            caller: string;
            /** @description ID of the canary that served it in place of its release. */
            canary?: string;
            cancel_requested: boolean;
            /** @description IDs of the calls that this one made. */
            children: string[] | null;
            /** @description Of the http and now that it ran under, if any. */
            conditions_digest?: string;
            development?: string;
            error: components["schemas"]["Failure"] | null;
            evaluation?: string;
            evidence?: components["schemas"]["SignedEvidence"];
            executor: string;
            executor_key: string;
            /** @description The files that the output names, in order. */
            files?: components["schemas"]["File"][] | null;
            /** @description Whether it ran a hidden case, which no model or proposer may see. */
            hidden?: boolean;
            /** @description Left out under a profile with no hosts. */
            hosts?: components["schemas"]["Traffic"];
            id: string;
            input_digest: string;
            /** @description What the executor reported after the call was abandoned. */
            late?: components["schemas"]["Report"];
            logs: string;
            logs_truncated?: boolean;
            output: unknown;
            /** @description ID of the call that made this one. */
            parent?: string;
            /** @description Whether the output, error and logs are empty because they were erased. */
            payload_erased?: boolean;
            /** @description Of a call that ran under a case's http or now. */
            playback?: components["schemas"]["Playback"];
            /** @description Of a graded call: whether it gave its output although one of its processes was killed from outside. */
            process_killed?: boolean;
            profile_digest: string;
            /** @description Why the outcome is unknown, or the call was abandoned. */
            reason?: string;
            /** @description Of a call that was recorded: its own exchanges, without its children's. */
            recording?: components["schemas"]["Conditions"];
            /** @description Whether a restore lost its record, which was then rebuilt, without the input, from its executor's journal. */
            recovered?: boolean;
            /** @description Calls that it asked for, and that the server refused. */
            refused_children?: components["schemas"]["ChildRefusal"][] | null;
            /**
             * Format: int64
             * @description Null for a call of a draft, or one that serves an evaluation or a development.
             */
            release: number | null;
            /** @description Whether a replay made it, or the call above it. */
            replay?: boolean;
            /** Format: date-time */
            reserved_at: string;
            resolved_by?: string;
            /** Format: date-time */
            settled_at?: string;
            /** @enum {string} */
            state: "running" | "pending_or_unknown" | "succeeded" | "failed" | "cancelled" | "not_started" | "abandoned";
            tool: string;
            /** @description Of a final call that has children. */
            tree_usage?: components["schemas"]["TreeUsage"];
            usage: components["schemas"]["Usage"];
        };
        Release: {
            artifact_digest: string;
            decision: string;
            fallback?: components["schemas"]["Fallback"];
            /**
             * Format: int64
             * @description If a move made the artifact, the release that published its source.
             */
            moved_from?: number;
            /** Format: int64 */
            number: number;
            /** Format: date-time */
            released_at: string;
            released_by: string;
            /** @description Only in the answer to the publish that made it, if it replaced a release. */
            replay?: components["schemas"]["Replay"];
            /**
             * Format: int64
             * @description For a rollback or a fallback, the release that first published the artifact under this decision, or what it was moved from.
             */
            restores?: number;
            tool: string;
        };
        Replay: {
            /** @description Who accepted its changes. */
            accepted_by?: string;
            candidate: string;
            /** @description Shown only to a key that may read any call. */
            findings?: components["schemas"]["ReplayFindings"];
            /**
             * Format: int64
             * @description Counts the replays of one decision. Left out if nothing was run.
             */
            number?: number;
            /** @enum {string} */
            outcome: "running" | "unchanged" | "changed" | "incomplete" | "skipped";
            /** @description Why it was skipped. */
            reason?: string;
            /**
             * Format: int64
             * @description The release that the candidate is compared with.
             */
            release?: number;
            /** Format: date-time */
            started_at?: string;
        };
        ReplayFindings: {
            /** Format: int64 */
            changed: number;
            /** @description The few smallest. */
            changes: components["schemas"]["AnswerChange"][] | null;
            /**
             * Format: int64
             * @description A visible case has these, and judges them.
             */
            covered: number;
            /** @description The candidate's answers to some inputs on which the release fails. They never hold it up. */
            failed: components["schemas"]["AnswerChange"][] | null;
            /**
             * Format: int64
             * @description The release does not answer these.
             */
            failing: number;
            /**
             * Format: int64
             * @description The answers to these differ from run to run.
             */
            noisy: number;
            /** Format: int64 */
            same: number;
            /**
             * Format: int64
             * @description The time ran out before these, or they were erased.
             */
            skipped: number;
            /**
             * Format: int64
             * @description The platform could not run the candidate on these.
             */
            unknown: number;
        };
        Report: {
            evidence: components["schemas"]["SignedEvidence"];
            /** @description The next one that the asker has not seen. */
            request?: components["schemas"]["ChildRequest"];
            result: components["schemas"]["Result"];
        };
        Restatement: {
            artifact_digest: string;
            /** @description What pushed was at the last request to evaluate it. */
            evaluated?: components["schemas"]["PushOptions"];
            /** @description What evaluated was at its last publish. These are inherited. */
            published?: components["schemas"]["PushOptions"];
            /** @description Those of its last push. */
            pushed?: components["schemas"]["PushOptions"];
        };
        Result: {
            error: components["schemas"]["Failure"] | null;
            /** @description The files that the output names, in order. */
            files?: components["schemas"]["File"][] | null;
            /** @description Left out under a profile with no hosts. */
            hosts?: components["schemas"]["Traffic"];
            logs: string;
            logs_truncated?: boolean;
            output: unknown;
            /** @description Of a call that ran under a case's http or now. */
            playback?: components["schemas"]["Playback"];
            /** @description Of a graded call: whether it gave its output although one of its processes was killed from outside. */
            process_killed?: boolean;
            /** @description Of a call that was recorded: its own exchanges, without its children's. */
            recording?: components["schemas"]["Conditions"];
        };
        Revocation: {
            artifact_digest: string;
            /** @enum {string} */
            cause?: "signal" | "review";
            reason: string;
            /** Format: date-time */
            revoked_at: string;
            revoked_by: string;
        };
        Scope: {
            name: string;
        };
        SecretBinding: {
            /** @description Where it does so, beside Authorization and X-Api-Key. */
            headers?: string[] | null;
            /** @description The proxy puts the value into requests to these, each as HOST:PORT. */
            hosts?: string[] | null;
            /** @description Likewise, parameters of the query. */
            parameters?: string[] | null;
            /** @description The tool gets the value itself. */
            raw?: boolean;
        };
        SentRequest: {
            host: string;
            method: string;
            /** @description With secrets masked, and no query. */
            path?: string;
        };
        SignedEvidence: {
            artifact: string;
            /** @description IDs of the calls whose answers it was given. */
            children?: string[] | null;
            /** Format: int64 */
            dispatch_by_ms: number;
            epoch: string;
            input: string;
            /** @description That of the profile's runtime. Left out for bubblewrap. */
            isolation?: string;
            operation: string;
            /** @enum {string} */
            outcome: "absent" | "running" | "succeeded" | "failed" | "cancelled" | "not_started" | "lost" | "forgotten";
            output?: string;
            profile: string;
            /** @description The distinct codes with which its other requests were refused. */
            refusals?: string[] | null;
            /** @description Of the report's request. */
            request?: string;
            result: string;
            /** @description Ed25519, over the rest of the evidence. */
            signature: string;
            usage: components["schemas"]["Usage"];
            /** @description Numbers of its requests that have no answer yet. */
            waiting?: number[] | null;
        };
        Statistics: {
            /** Format: double */
            alpha: number;
            /** Format: int64 */
            excluded: number;
            /** Format: double */
            failure_rate: number;
            /** Format: int64 */
            losses: number;
            /**
             * Format: double
             * @description On the mean gain, at this attempt's alpha.
             */
            lower_bound: number;
            /** Format: double */
            mean_gain: number;
            /** Format: double */
            min_effect: number;
            /**
             * Format: int64
             * @description Roughly how many more such cases the next attempt would need; null if none would do.
             */
            more_cases: number | null;
            /** Format: int64 */
            ties: number;
            /** Format: int64 */
            wins: number;
        };
        Tally: {
            /** Format: int64 */
            failed: number;
            /** Format: int64 */
            passed: number;
            /** Format: int64 */
            unknown: number;
        };
        Tool: {
            /** @description Set while it is archived. */
            archived?: components["schemas"]["Archival"];
            /** @description Set while one is running. */
            canary?: components["schemas"]["Canary"];
            /** Format: int64 */
            cases: number;
            /**
             * Format: int64
             * @description How often a case was added to them outside a release.
             */
            cases_added?: number;
            /** @description Whether it has only ever been tried. */
            draft?: boolean;
            granted?: components["schemas"]["Permissions"];
            hidden_suite?: string;
            /** @description The artifact pushed last. */
            latest?: string;
            name: string;
            policy: components["schemas"]["Policy"];
            /**
             * Format: int64
             * @description The latest release that is neither a rollback nor a move.
             */
            published?: number;
            /** @description The current release; null before the first. */
            release: components["schemas"]["Release"] | null;
            /**
             * Format: int64
             * @description Of its error budget.
             */
            renewals?: number;
            /** @description The artifacts that were pushed again with other options. */
            restated?: components["schemas"]["Restatement"][] | null;
            revoked: components["schemas"]["Revocation"][] | null;
            /** @description The cases that every candidate must pass. */
            suite?: string;
        };
        Traffic: {
            /** @description What the proxy saw that may explain a failure, such as a placeholder that it did not replace. */
            hints?: string[] | null;
            reached: string[] | null;
            refused: string[] | null;
            /** @description At least these were sent, or about to be: the first 64, or 256 of a call whose executor lost it. */
            requests?: components["schemas"]["SentRequest"][] | null;
        };
        TreeUsage: {
            /** Format: int64 */
            calls: number;
            /** Format: int64 */
            cpu_ms: number;
            /** @description Whether the true times may be higher, because some call is unmeasured. */
            lower_bound: boolean;
            /** Format: int64 */
            wall_ms: number;
        };
        UnexpectedRequest: {
            /** @description Cut, if it is long. */
            made: components["schemas"]["ExchangeRequest"];
            /**
             * Format: int64
             * @description The position of the exchange that is most like it.
             */
            nearest?: number | null;
            reason: string;
        };
        Usage: {
            /** Format: int64 */
            cpu_ms: number | null;
            /**
             * Format: int64
             * @description Of a graded call: the part of its time in which other work, or a pause of the executor, kept it from running. Left out if small, unless the call may have broken a ceiling on latency.
             */
            delay_ms?: number;
            /** Format: int64 */
            max_rss_bytes: number | null;
            /** Format: int64 */
            wall_ms: number | null;
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export type operations = Record<string, never>;
