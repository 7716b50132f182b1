from pmuscan.plan.plans import sibling_groups as sibling_groups
