"""All that the drop-in modules and the command line may import, beside the public names.

Changing a name that is listed here means changing them too. Anything else is the engine's own.
"""
