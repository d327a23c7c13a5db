"""The works that a methods paragraph may cite."""

PAPER_OF = {"perceptual": "Gerganov et al.", "attractor": "Chen et al."}  # by circuit
# By the words that cite each. An entry has only what we could check, and so may lack a title.
REFERENCES = {
    "Chen et al.": "Chen, J., Liu, Y., Chen, Q., Cui, J., & Fang, F. (2008). A neural network "
    "model for concept formation. ICNC 2008.",
    "Gerganov et al.": "Gerganov, A., Grinberg, M., Quinn, P. C., & Goldstone, R. L. Simulating "
    "conceptually-guided perceptual learning.",
    "Hu and Nosofsky": "Hu & Nosofsky (2024). Memory & Cognition. doi:10.3758/s13421-023-01516-1",
    "Medin and Schaffer": "Medin & Schaffer (1978). Psychological Review, 85.",
    "Nosofsky, Gluck": "Nosofsky, Gluck, Palmeri, McKinley, & Glauthier (1994). Memory & "
    "Cognition, 22, 352-369.",
    "Quinn, Schyns": "Quinn, P. C., Schyns, P. G., & Goldstone, R. L. (2006). The interplay "
    "between perceptual organization and categorization in the representation of complex visual "
    "patterns by young infants. Journal of Experimental Child Psychology, 95, 117-127.",
    "Stimberg et al.": "Stimberg, M., Brette, R., & Goodman, D. F. M. (2019). Brian 2, an "
    "intuitive and efficient neural simulator. eLife, 8, e47314. doi:10.7554/eLife.47314",
    "Kruschke, 1992": "Kruschke (1992).",
    "Love, Medin": "Love, Medin, & Gureckis (2004).",
    "Nosofsky, 1986": "Nosofsky (1986).",
    "Brette and Gerstner": "Brette & Gerstner (2005).",
    "Izhikevich (2003)": "Izhikevich (2003).",
    "Traub and Miles": "Traub & Miles (1991).",
}


def cited_in(text: str) -> list[str]:
    return sorted(entry for words, entry in REFERENCES.items() if words in text)
