"""From prose, a checklist or finished work to a Vibefile."""
