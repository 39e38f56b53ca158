-- From this format on, an entry's `detail` lists the items, approvals and controls that it changed.

-- That a hold is waiting for git is told by `due`, and no longer by a stored sentence.
UPDATE items SET findings = replace(
    findings, 'It will be held when the git operation ends. Then the', 'While it is held, the'
) WHERE due;
